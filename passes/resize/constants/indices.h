#pragma once

// Indices that are known before the model runs.

#include "passes/resize/solver/size_system.h"

namespace shaper::resize {

/// An axis that an operand holds positions in.
struct Address {
  Operator op;
  size_t slot = 0;
  /// For one of several positions along the operand's last axis, which one.
  std::optional<size_t> column;
  SizeId axis;
  SizeId span;  ///< How many elements lie at each position; none for a single one.
};

/// Relates the axis to the indices, whose axes have the sizes `index_axes`. False if only a run can
/// tell them.
bool relate_known_indices(SizeSystem& system, const Address& address, const SizeIds& index_axes);

/// Refuses if the address's span has outgrown its axis.
void require_span_fits(SizeSystem& system, const Address& address);

}  // namespace shaper::resize
