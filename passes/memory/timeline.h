#pragma once

#include <optional>
#include <vector>

#include "passes/memory/kernel_needs.h"

namespace shaper::memory {

/// Something that takes up bytes of the arena from one moment to another, both included.
struct Occupant {
  uint64_t bytes = 0;
  uint32_t first = 0;
  uint32_t last = 0;
};

/// All that lies in the arena's head while the first subgraph runs, as TFLite Micro sees it. Each
/// operator is a moment, and those of a called subgraph lie within that of their caller. What never
/// runs lies at moment 0.
struct Timeline {
  std::vector<Occupant> occupants;
  /// For the occupants that are tensors. Scratch buffers come after them.
  std::vector<ValueRef> tensors;
  /// The moment at which each operator of the first subgraph starts, by its position.
  std::vector<uint32_t> starts;

  /// The position of the operator that runs at this moment, or else of the first.
  [[nodiscard]] uint32_t position_at(uint32_t moment) const;
};

/// A tensor that runs and has no fixed size in bytes, if there is one. Nothing below takes those.
std::optional<ValueRef> find_unsized_tensor(const Module& module);

/// With its padding; 0 for constants and variables, which lie elsewhere.
uint64_t arena_bytes(Tensor tensor);

/// The flavor decides the scratch buffers.
Timeline timeline_of(const Module& module, Flavor flavor = Flavor::host64);

/// For each moment, the bytes of the occupants that are there.
std::vector<uint64_t> usage_of(const std::vector<Occupant>& occupants);

}  // namespace shaper::memory
