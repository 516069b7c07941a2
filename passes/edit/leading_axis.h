#pragma once

#include "passes/analysis/axes/axis_map.h"
#include "passes/edit/size_arithmetic.h"

namespace shaper {

/// Brings the holders among `operands` and `options`, which start as those of `op`, in line with
/// tensors that have one more axis of size 1 in front. The map must take any axes.
void hold_leading_axis(Editor& editor, SizeArithmetic& sizes, Operator op, const axes::AxisMap& map,
                       std::vector<Tensor>& operands, Record& options);

}  // namespace shaper
