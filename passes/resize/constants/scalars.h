#pragma once

#include "passes/resize/solver/graph_sizes.h"

namespace shaper::resize {

/// For each SUM or MEAN over a count `n` that changes: plans the factors beside it that state `n`,
/// such as the `1/n` that makes a mean of a sum.
void plan_count_factors(GraphSizes& sizes, Plan& plan);

}  // namespace shaper::resize
