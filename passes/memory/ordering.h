#pragma once

#include <optional>
#include <vector>

#include "passes/analysis/effects.h"

namespace shaper::memory {

/// An order of the first subgraph's operators in which fewer bytes are alive at once, if one is
/// found. Operators with effects keep their order, and so do those with a control dependency.
std::optional<std::vector<NodeId>> find_lighter_order(const Module& module, const Effects& effects);

}  // namespace shaper::memory
