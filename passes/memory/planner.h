#pragma once

// Each of these needs facts, and a model without an unsized tensor.

#include "ir/findings/memory_plan.h"
#include "passes/edit/editor.h"
#include "passes/memory/kernel_needs.h"
#include "passes/memory/plan_tables.h"

namespace shaper::memory {

/// Where TFLite Micro puts everything, given these offsets.
MemoryPlan plan_with(const Module& module, const Offsets& given);

/// Just the `bytes` of that.
uint64_t head_bytes(const Module& module, const Offsets& given);

/// The best offsets that are found for the operators in their present order. They leave room
/// for the scratch buffers of this flavor.
Offsets place_tensors(const Module& module, Flavor flavor);

/// Removes the operators of the first subgraph that nothing needs.
void remove_dead_operators(Editor& editor);

/// Checks the plan that these offsets give, and stores them in the table that the runtime of this
/// format reads.
void store_plan(Module& module, const Offsets& offsets, const MemoryPlan& plan, Format format);

}  // namespace shaper::memory
