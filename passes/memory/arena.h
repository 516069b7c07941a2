#pragma once

// The whole arena of TFLite Micro. These need facts.

#include "ir/findings/memory_plan.h"
#include "passes/memory/kernel_needs.h"
#include "passes/memory/offsets.h"

namespace shaper::memory {

/// For the module as it is, with the plan that it stores, if any.
ArenaSizes arena_sizes(const Module& module);

/// Why the arena cannot be worked out, if it cannot.
std::optional<std::string> why_arena_is_unknown(const Module& module);

/// For a module whose arena is known, if it is given these offsets.
uint64_t whole_arena(const Module& module, const Offsets& given, MicroBuild build);

/// The flavor that commonly needs most, of those that a build stands for.
Flavor typical_flavor(MicroBuild build);

}  // namespace shaper::memory
