#pragma once

// What the search for a layout weighs, for any CPU. The unit is one transposed byte. A target that
// knows its speeds has the last word on what is found.

#include "passes/analysis/inner_loops.h"
#include "passes/rewrite/layout/order.h"

namespace shaper::layout {

/// What any operator costs, however small its tensors.
inline constexpr double operator_cost = 1024;

/// What an operator loses if its tensors, which have these shapes of equal rank, take this order.
/// A gain counts as 0, as it is too uncertain to pay for a TRANSPOSE.
double cost_of_shorter_loops(Loops kind, const std::vector<Dims>& shapes, const Order& order);

}  // namespace shaper::layout
