#pragma once

#include "passes/resize/constants/indices_at_run_time.h"

namespace shaper::resize {

/// Plans the numbers in a family's arithmetic that state the size of an axis which it addresses.
void plan_index_bounds(SizeSystem& system, Plan& plan, const RunTimeIndices::Family& family);

}  // namespace shaper::resize
