#pragma once

// What views, transposes and slices do with their elements.

#include <optional>

#include "ir/handles.h"
#include "passes/infer/shapes/slice.h"

namespace shaper {

/// RESHAPE, SQUEEZE or EXPAND_DIMS: the views whose operands and options give their shape.
inline bool is_reshape(Operator op) { return op.has(Trait::view) && !op.has(Trait::stablehlo); }
inline bool is_reshape_or_transpose(Operator op) {
  return is_reshape(op) || op.is(OpCode::TRANSPOSE);
}

inline bool is_slice(Operator op) { return op.is(OpCode::SLICE) || op.is(OpCode::STRIDED_SLICE); }

/// Axis `i` of a new tensor is axis `order[i]` of the old one, or else a `new_axis`.
using Order = PerAxis<size_t>;
inline constexpr size_t new_axis = SIZE_MAX;

Order identity(size_t rank);
/// For a permutation.
Order inverse(const Order& order);
/// The one that does `first` and then `second`.
Order compose(const Order& first, const Order& second);
/// New axes have size 1.
Dims permuted(const Dims& dims, const Order& order);

/// Nothing unless `op` is a TRANSPOSE by known axes, in which every element keeps its encoding.
std::optional<Order> permutation_of(Operator op);

/// A transposition of blocks of axes.
struct Shuffle {
  Dims sizes;  ///< Of the blocks, in the input's order.
  Order order;

  void remove(size_t block);
  /// Drops a block of size 1, or merges two that stay neighbours. False if there are none.
  bool shorten();
  /// Two that are equal then move each element to the same offset.
  [[nodiscard]] Shuffle shortest() const;
  [[nodiscard]] bool moves_nothing() const { return shortest().order.size() <= 1; }
  friend bool operator==(const Shuffle&, const Shuffle&) = default;
};

/// Of a SLICE or STRIDED_SLICE. Nothing unless the rank of its input and its bounds are known.
std::optional<shapes::Cuts> cuts_of(Operator op);

}  // namespace shaper
