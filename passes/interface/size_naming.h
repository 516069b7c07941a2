#pragma once

#include <string>
#include <vector>

#include "ir/module.h"
#include "passes/infer/symbols.h"

namespace shaper {

/// Names the dynamic dimensions of a graph's inputs after their facts, so that equal ones stay
/// equal. One that was a size of an old input keeps that name, and any other formula gets a new
/// one. Returns a line for each input, with its shape and what the new names stand for.
std::vector<std::string> name_input_sizes(Module& module, GraphId graph, const Symbols& symbols);

}  // namespace shaper
