#pragma once

#include "passes/resize/solver/graph_sizes.h"

namespace shaper::resize {

/// Accounts for each number in the arithmetic that equals a simple function of a size which
/// changes, such as the `1/n` that makes a mean of a sum. The operators around it show that it
/// follows, or that it has another cause, or else it is a question.
void plan_scalars(GraphSizes& sizes, Plan& plan, const GivenList& given);

}  // namespace shaper::resize
