#pragma once

#include "ir/findings/findings.h"
#include "passes/target/partitions.h"
#include "passes/target/target.h"

namespace shaper {

/// What stands between an inferred module and a target that has a table. An obstacle that
/// concerns a whole subgraph has no node.
TargetFindings check_fit(const Module& module, const Target& target);

/// An obstacle of an operator.
struct Problem {
  NodeRef node;
  Obstacle obstacle;
};

/// The wrong forms that take effect: all those of the runtime, and a delegate's where the operator
/// really runs there.
std::vector<Problem> find_misreadings(const Module& module, const Target& target,
                                      Certainty certainty = Certainty::possible);

/// The first call whose limit is erratic.
std::optional<Problem> find_erratic_call(const Module& module, const Target& target);

}  // namespace shaper
