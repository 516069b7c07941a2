#pragma once

// Ways of reading operands that several families of rules share.

#include <optional>
#include <vector>

#include "passes/infer/operation.h"

namespace shaper {

/// The axis of `shape` that an operand names, if both are known.
std::optional<size_t> known_axis(Operation& op, size_t slot, const Shape& shape);

/// Unknown sizes of the same rank, plus `more`.
Shape same_rank(const Shape& shape, int more = 0);

/// A view of each operand, or none if nothing is known of any.
std::vector<View> views(const Operation& op);

/// A type that an option picks from INT32 and INT64; the stored one if the option is absent.
TensorType index_type(const Operation& op, TensorType option, size_t result = 0);

/// The first operand reduced over the axes that another one lists.
Shape reduced_shape(Operation& op, size_t axes_slot, bool keep_dims);

/// Checks the known elements of one operand as positions on an axis of another.
void check_indices(Operation& op, size_t indices_slot, size_t input_slot, size_t axis);

/// Checks that a bias, if there is one, has an element for each channel.
void require_bias(Operation& op, size_t slot, Dim channels);

}  // namespace shaper
