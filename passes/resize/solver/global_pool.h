#pragma once

// Pools whose window stands for "all of it".

#include "passes/resize/plan.h"

namespace shaper::resize {

/// Whether a pool's window covers the axis of this link. A maximum over 2 elements does not count:
/// it is far more often the last of several halvings.
bool pools_whole_axis(Operator op, const axes::AxisMap& map, const axes::Link& link);

/// Lets the window cover `size` elements of an axis. For a formula, the pool becomes a reduction.
void plan_global_pool(Plan& plan, Operator op, size_t axis, Dim size);

}  // namespace shaper::resize
