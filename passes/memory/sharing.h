#pragma once

// Tensors of the first subgraph that may lie in the same bytes.

#include <vector>

#include "passes/memory/timeline.h"

namespace shaper::memory {

/// For each tensor, the first of the chain of views that it belongs to.
std::vector<ValueId> viewed_tensors(const Module& module);

/// The operands that any kernel of `op` could overwrite with its result, if nothing needs them
/// afterwards: each element of the result lies where the one that it is made from did.
ValueIds overwritable_operands(Operator op);

struct SharedOccupants {
  std::vector<Occupant> merged;
  std::vector<uint32_t> index;  ///< For each occupant of the timeline.
};

/// Merges views with what they view, and results with the operands that they overwrite.
SharedOccupants share_bytes(const Module& module, const Timeline& timeline);

}  // namespace shaper::memory
