#pragma once

#include "passes/resize/solver/size_system.h"

namespace shaper::resize {

/// The plan for the given sizes. If they are refused, the Refusal gains the nearest sizes that are
/// not. `cost` is that of one plan, in sizes.
Plan plan_or_suggest(const GivenList& given, const std::function<Plan(const GivenList&)>& plan_for,
                     size_t cost);

}  // namespace shaper::resize
