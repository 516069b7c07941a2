#pragma once

#include "passes/analysis/axes/axis_map.h"
#include "passes/edit/patch.h"

namespace shaper {

/// Brings the holders among `operands` and `options`, which start as those of `op`, in line with
/// tensors that have one more axis of size 1 in front. The map must take any axes.
void hold_leading_axis(Patch& patch, Operator op, const axes::AxisMap& map, Tensors& operands,
                       Record& options);

}  // namespace shaper
