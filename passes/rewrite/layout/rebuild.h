#pragma once

#include "passes/rewrite/layout/region.h"

namespace shaper::layout {

/// Makes the chosen moves, and gives each reader around them the order that it needs.
void rebuild(Patch& patch, const Region& region, const std::vector<bool>& chosen);

}  // namespace shaper::layout
