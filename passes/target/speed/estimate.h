#pragma once

#include "ir/findings/findings.h"
#include "passes/target/target.h"

namespace shaper::speed {

/// The nanoseconds of one run on one core, without those of subgraphs that it calls. An operator
/// of constants takes none, as it is folded or computed once. The target must have speeds.
double estimate(const Target& target, Operator op);

/// For an inferred module. Nothing for a target without speeds.
std::optional<TargetFindings::Speed> survey(const Module& module, const Target& target);

}  // namespace shaper::speed
