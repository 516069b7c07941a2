#pragma once

// What TFLite Micro's reference kernels take from the arena, beside the tensors.

#include <vector>

#include "ir/handles.h"

namespace shaper::memory {

/// Each buffer in the arena's head starts at a multiple of this.
inline constexpr uint64_t arena_alignment = 16;

/// The buffers that an operator needs while it runs, which the runtime places itself.
std::vector<uint64_t> scratch_buffers(Operator op);

// Estimates of the arena's tail on a 64-bit host. A 32-bit device needs less.

/// For an operator and its results.
uint64_t persistent_bytes(Operator op);
/// For a SLICE or CONCATENATION, with its result and constants.
inline constexpr uint64_t persistent_bytes_of_copy = 144;
uint64_t persistent_bytes(const Module& module);

}  // namespace shaper::memory
