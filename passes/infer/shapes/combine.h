#pragma once

// Shape functions of several operands.

#include <span>

#include "ir/tensor/shape.h"
#include "passes/infer/shapes/needs.h"

namespace shaper::shapes {

/// NumPy's broadcasting.
Shape broadcast(Needs& needs, const Shape& a, const Shape& b);
/// Broadcasting in which only `from` may stretch.
void stretch(Needs& needs, const Shape& from, const Dims& to);
/// The shape of two tensors that must have the same one.
Shape unify(Needs& needs, const Shape& a, const Shape& b);

Shape concatenate(Needs& needs, std::span<const Shape> parts, int64_t axis);

/// `weights` are [units, depth]. Without `keep_dims`, the input is first flattened to rows.
Shape fully_connected(Needs& needs, const Shape& input, Dim units, Dim depth, bool keep_dims);
Shape batch_matmul(Needs& needs, const Shape& a, const Shape& b, bool transpose_a,
                   bool transpose_b);

}  // namespace shaper::shapes
