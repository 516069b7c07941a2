#pragma once

#include "passes/rewrite/layout/layout.h"
#include "passes/rewrite/layout/region.h"

namespace shaper::layout {

/// For each move of the region around `transpose`, whether to make it. Nothing if no choice that
/// was found costs less than the graph as it is.
std::optional<std::vector<bool>> choose_moves(const Region& region, Operator transpose, Goal goal);

}  // namespace shaper::layout
