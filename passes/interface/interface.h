#pragma once

// Changes to which tensors a graph takes and returns. Each throws BadRequest before it changes
// anything.

#include <string>
#include <vector>

#include "ir/module.h"
#include "ir/support/diagnostics.h"
#include "passes/infer/given_sizes.h"

namespace shaper {

/// Turns an input into a constant with these elements.
void freeze_input(Module& module, GivenSizes& given, ValueRef input, const Literal& literal,
                  const Listener& listener);

/// Makes the named tensors the outputs, in place of as many old ones, and drops what they do not
/// need.
void change_outputs(Module& module, GraphId graph, const std::vector<std::string>& names,
                    const Listener& listener);

}  // namespace shaper
