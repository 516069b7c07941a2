#pragma once

// The whole arena of TFLite Micro. These need facts.

#include "ir/findings/memory_plan.h"
#include "ir/module.h"

namespace shaper::memory {

/// For the module as it is, with the plan that it stores, if any.
ArenaSizes arena_sizes(const Module& module);

}  // namespace shaper::memory
