#pragma once

// How the axes of one shape become those of another with the same elements in the same order.

#include <optional>

#include "ir/tensor/shape.h"
#include "passes/infer/shapes/axes.h"

namespace shaper::rewrite {

/// A run of old axes and the run of new ones that holds the same elements.
struct AxisGroup {
  size_t from = 0;
  size_t from_end = 0;
  size_t to = 0;
  size_t to_end = 0;

  [[nodiscard]] bool is_one_axis() const { return from_end == from + 1 && to_end == to + 1; }
};

/// The axes that an operator loops over. Its tensors have each of them, or a 1 in its place.
struct Frame {
  Dims sizes;
  /// The axes that can neither merge nor split, and that stay even if their size is 1.
  shapes::AxisSet rigid;

  [[nodiscard]] bool needs(size_t axis) const { return rigid[axis] || sizes[axis] != 1; }
};

/// Other axes for a frame. Those in no group have size 1.
struct Regrouping {
  Dims sizes;
  PerAxis<AxisGroup> groups;

  static Regrouping identity(const Frame& frame);
  /// The one that takes a tensor from `dims`, at the frame's rank, to `wanted`. An axis that the
  /// frame needs and the tensor lacks takes the place of a 1 in `wanted` if `fills_ones` and there
  /// is one, and is otherwise inserted.
  static std::optional<Regrouping> of(const Frame& frame, const Dims& dims, const Dims& wanted,
                                      bool fills_ones);

  /// What becomes of a tensor of the frame. Nothing if it has only part of a group.
  [[nodiscard]] std::optional<Dims> carry(const Frame& frame, const Dims& dims) const;
  /// The new place of a rigid axis.
  [[nodiscard]] size_t place_of(size_t axis) const;
};

}  // namespace shaper::rewrite
