#pragma once

#include "passes/resize/plan.h"

namespace shaper::resize {

/// Has a copy of `op` run on each sample, and the results joined. The tensors whose sizes the plan
/// changes hold the samples one after the other, along their first axis.
void plan_run_for_each_sample(Plan& plan, Operator op, int64_t samples);

}  // namespace shaper::resize
