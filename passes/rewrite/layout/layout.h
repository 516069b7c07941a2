#pragma once

// Chooses the order of each tensor's axes so that few bytes are transposed.
//
//   TRANSPOSE(PAD(RELU(TRANSPOSE(x, p))), inverse of p)  ->  PAD(RELU(x))
//
// Each TRANSPOSE proposes the order on one of its sides for the operators on the other (region.h).
// Those that gain by it (choice.h) are built anew (rebuild.h).

#include "passes/rewrite/rewriter.h"

namespace shaper::layout {

enum class Goal : uint8_t {
  fewest_bytes,
  /// Two TRANSPOSEs stay where a CPU would take longer for one with a short last axis.
  fastest_transposes,
  /// One also stays where the other operators would lose more time in short loops without it.
  speed,
};

/// False if it changes nothing.
bool optimize(const rewrite::Pass& pass, Goal goal);

}  // namespace shaper::layout
