#pragma once

#include <map>

#include "ir/module.h"

namespace shaper::memory {

/// Runs the model in thought, with these offsets, and throws InternalError where a tensor would be
/// overwritten before it is read. It shares no reasoning with the planner.
void check_plan(const Module& module, const std::map<ValueRef, uint64_t>& offsets);

}  // namespace shaper::memory
