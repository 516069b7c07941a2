#pragma once

// Converters do not fold a table into the shape that an operator needs. They leave the broadcasts,
// reshapes and joins that lead there.

#include "passes/resize/constants/block.h"

namespace shaper::resize::tables {

/// The constant that an operand, or one column of it, repeats.
struct TracedTable {
  Operator reader;  ///< The constant's own.
  size_t slot = 0;
  Block block;  ///< Without its repeats.
  /// For a constant of several columns, the one that `block` is. The others hold zeros.
  std::optional<size_t> column;
  /// The axes of the constant that it has data along, and which of the operand each becomes.
  std::vector<std::pair<size_t, size_t>> axes;
};

std::optional<TracedTable> trace_table(Operator op, size_t slot, std::optional<size_t> column = {});

/// The tables whose sum the operand is, without those of zeros. Empty if it is no such sum.
std::vector<TracedTable> trace_terms(Operator op, size_t slot, std::optional<size_t> column);

}  // namespace shaper::resize::tables
