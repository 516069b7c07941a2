#pragma once

// Shape functions that add, remove and reorder axes.

#include <bitset>
#include <span>

#include "ir/tensor/shape.h"
#include "passes/infer/shapes/needs.h"

namespace shaper::shapes {

using AxisSet = std::bitset<max_rank>;

/// An axis counted from the front, given one that may count from the back.
size_t axis_of(int64_t axis, size_t rank);
/// The same axis may be listed twice.
AxisSet axes_of(std::span<const int64_t> axes, size_t rank);

Dims insert_axis(Dims dims, size_t axis, Dim size);
Dims remove_axis(Dims dims, size_t axis);
Dims reduce(const Dims& dims, AxisSet axes, bool keep_dims);
Dims transpose(const Dims& dims, std::span<const int64_t> permutation);
/// Without axes, every axis of size 1 goes, so a size that may be 1 leaves the rank open.
Shape squeeze(Needs& needs, const Dims& dims, std::span<const int64_t> axes);

/// The sizes that hold whichever of `candidates` is the result: where they differ, unknown.
Dims common_sizes(std::span<const Dims> candidates);

}  // namespace shaper::shapes
