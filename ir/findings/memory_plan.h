#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/id.h"

namespace shaper {

/// A tensor's place in the arena.
struct MemoryBlock {
  ValueRef value;
  /// The operators of the first subgraph from which and up to which it holds the tensor.
  uint32_t first = 0;
  uint32_t last = 0;
  uint64_t offset = 0;
  uint64_t bytes = 0;  ///< With its padding.
};

/// What computing layers in strips has cost.
struct StripWork {
  size_t added_operators = 0;
  int64_t macs_before = 0;
  int64_t added_macs = 0;
};

/// Where the tensors of a static model lie.
struct MemoryPlan {
  /// Two that are alive at once overlap only where an operator works in place, or is a view.
  std::vector<MemoryBlock> blocks;
  uint64_t bytes = 0;        ///< The arena's head.
  uint64_t lower_bound = 0;  ///< For any placement in this order of operators.
  /// What TFLite Micro's own planner needs for the model as it was before planning.
  uint64_t unplanned_bytes = 0;
  bool is_stored = false;               ///< Otherwise it shows what that planner will do.
  std::optional<uint64_t> whole_arena;  ///< An estimate, for TFLite Micro.
  StripWork strips;
};

}  // namespace shaper
