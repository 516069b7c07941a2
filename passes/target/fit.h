#pragma once

#include "ir/findings/findings.h"
#include "passes/target/target.h"

namespace shaper {

/// What stands between an inferred module and a target that has a table. An obstacle that
/// concerns a whole subgraph has no node.
TargetFindings check_fit(const Module& module, const Target& target);

}  // namespace shaper
