#pragma once

// The two forms in which a model holds its memory plan.

#include <optional>
#include <vector>

#include "ir/module.h"
#include "passes/memory/offsets.h"

namespace shaper::memory {

/// `OfflineMemoryAllocation`. Throws Fault for an offset that it cannot hold.
std::vector<uint32_t> micro_plan_table(const Module& module, const Offsets& offsets);
/// Nothing if the model has none, or it is for other tensors.
std::optional<Offsets> read_micro_plan(const Module& module);

/// `ONE_execution_plan_table`. What `offsets` lacks goes behind the `planned` bytes. Throws Fault
/// for a model that luci would not run in the planned order.
std::vector<uint32_t> one_plan_table(const Module& module, const Offsets& offsets,
                                     uint64_t planned);

}  // namespace shaper::memory
