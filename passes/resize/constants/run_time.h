#pragma once

#include "passes/resize/constants/recipe.h"
#include "passes/resize/plan.h"

namespace shaper::resize::tables {

/// Adds the operators that compute a table of the shape `dims` at run time, in the encoding of
/// `table`. Throws a Fault where they cannot.
Tensor compute_at_run_time(Patch& patch, Tensor table, const Recipe& recipe, const Dims& sizes,
                           const Dims& dims);

}  // namespace shaper::resize::tables
