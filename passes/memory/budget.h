#pragma once

// Finding the strips with which a model meets a budget of either kind.

#include <functional>

#include "ir/findings/memory_plan.h"
#include "passes/memory/offsets.h"
#include "passes/memory/strips.h"

namespace shaper::memory {

/// The flavor for which the tensors are placed and the strips are chosen.
Flavor flavor_for(const std::optional<MemoryBudget>& budget);

/// What counts against the budget, if the module is given these offsets.
uint64_t bytes_against(const MemoryBudget& budget, const Module& module, const Offsets& offsets);

/// Writes and places the strips, and takes them back unless they come to at most `keep_within`.
/// Returns what they come to; nothing if they cannot be written.
using StripTrial = std::function<std::optional<uint64_t>(const StripPlan&, uint64_t keep_within)>;

/// For a model that comes to `uncut` bytes, which is over the budget. Returns nothing once a trial
/// that meets the budget is kept, and else the least budget that would be met. That does not depend
/// on the budget that was asked for.
std::optional<uint64_t> meet_budget(const MemoryBudget& budget, uint64_t uncut, StripSearch& search,
                                    const StripTrial& trial);

}  // namespace shaper::memory
