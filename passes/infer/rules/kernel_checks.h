#pragma once

// Sizes that a kernel checks although its result's shape does not depend on them. Other runtimes
// may be laxer, so a model that breaks one as it is stored only gets a warning. It is an error if
// the operands were resized.

#include <string_view>

#include "passes/infer/operation.h"

namespace shaper {

/// A condition that cannot be decided becomes a requirement, unless the model is a Circle model at
/// its stored sizes.
void check_size(Operation& op, const Condition& condition, std::string_view why);
/// Likewise, but it never becomes a requirement.
void check_known_size(Operation& op, const Condition& condition, std::string_view why);

// These pass if the operand is omitted or unranked.

/// An unknown size in `wanted` matches any.
void check_shape(Operation& op, size_t slot, const Dims& wanted);
void check_element_count(Operation& op, size_t slot, Dim wanted);
/// No axis from `first_axis` on is known to have size 0.
void check_not_empty(Operation& op, size_t slot, size_t first_axis = 0);

}  // namespace shaper
