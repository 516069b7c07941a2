#pragma once

// Indices that are known before the model runs, and that step evenly.

#include <optional>
#include <span>
#include <vector>

#include "ir/handles.h"

namespace shaper {

/// Positions that are `first + step * i` at place `i` of one axis of the indices, whatever the
/// places along the others.
struct Progression {
  size_t axis = 0;
  int64_t first = 0;
  int64_t step = 0;  ///< Never 0.
};

/// `positions` are in row-major order, and `sizes` are their shape.
std::optional<Progression> find_progression(std::span<const int64_t> positions,
                                            std::span<const int64_t> sizes);

/// The elements of a constant or inferred tensor of indices; with `column`, only those at that
/// place of its last axis. Nothing if some are unknown, or there are millions.
std::optional<std::vector<int64_t>> known_positions(Operator op, size_t slot,
                                                    std::optional<size_t> column = {});

/// The axes of its input that a GATHER or GATHER_ND addresses.
struct AddressedAxes {
  size_t first = 0;
  size_t count = 0;
};

/// Nothing unless their sizes and the shape of the indices are numbers, and no batch is shared.
std::optional<AddressedAxes> addressed_axes(Operator gather);

/// Whether a GATHER or GATHER_ND lists every position of the axes that it addresses, in order.
bool gathers_all_in_order(Operator gather);

}  // namespace shaper
