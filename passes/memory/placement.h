#pragma once

#include <vector>

#include "passes/memory/offsets.h"
#include "passes/memory/sharing.h"

namespace shaper::memory {

struct Placement {
  std::vector<uint64_t> offsets;  ///< For each occupant.
  uint64_t bytes = 0;
};

/// For each of the timeline's tensors.
std::vector<uint64_t> offsets_along(const Timeline& timeline, const Offsets& given);

/// What TFLite Micro's planner makes of some given offsets. `given` may be short, or empty.
Placement place_as_runtime(const std::vector<Occupant>& occupants, std::vector<uint64_t> given);

/// Offsets for the timeline's tensors with which that planner ends lowest. It is the same on
/// every run, and never worse than giving none.
std::vector<uint64_t> search_offsets(const Timeline& timeline, const SharedOccupants& shared);

}  // namespace shaper::memory
