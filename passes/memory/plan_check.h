#pragma once

#include "ir/module.h"
#include "passes/memory/offsets.h"

namespace shaper::memory {

/// Runs the model in thought, with these offsets, and throws InternalError where a tensor would be
/// overwritten before it is read. It shares no reasoning with the planner.
void check_plan(const Module& module, const Offsets& offsets);

}  // namespace shaper::memory
