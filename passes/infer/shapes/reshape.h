#pragma once

#include "ir/tensor/shape.h"
#include "passes/infer/shapes/needs.h"

namespace shaper::shapes {

/// The sizes of `input` viewed as `target`, of which one element may be -1. A 0 is literal.
Dims reshape(Needs& needs, const Shape& input, const Dims& target);

/// For a size that an operator takes literally unless it is negative, and then works out itself.
Dim unless_negative(Dim given, Dim worked_out);

}  // namespace shaper::shapes
