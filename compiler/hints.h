#pragma once

#include <string>

#include "passes/infer/inference.h"

namespace shaper {

/// Lines to add to a contradiction: what led to it, and what to try.
std::string hints_for(const NodeFault& fault, const Module& module, const Inference& inference);

/// As an option takes them: `[1,seq,?]`.
std::string spell_given_sizes(const std::vector<GivenSize>& sizes);

/// A line that gives the `--resize` for these sizes.
std::string resize_hint(const Module& module, const GivenSizes& given);

}  // namespace shaper
