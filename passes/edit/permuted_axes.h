#pragma once

#include "passes/analysis/axes/axis_map.h"
#include "passes/edit/patch.h"

namespace shaper {

/// A list with one entry or row for each axis, in the order `permutation`. It may be computed.
Tensor permuted_list(Patch& patch, Tensor list, std::span<const size_t> permutation);

/// Brings the holders among `operands` and `options`, which start as those of `op`, in line with
/// tensors whose axis `i` is the old axis `permutation[i]`. The axes are those of its tensor of the
/// highest rank. The map must take any axes, and a STRIDED_SLICE have one entry for each axis.
void hold_permuted_axes(Patch& patch, Operator op, const axes::AxisMap& map,
                        std::span<const size_t> permutation, Tensors& operands, Record& options);

}  // namespace shaper
