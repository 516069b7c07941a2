#pragma once

// Operators that only move elements, or leave them where they are. A *view* is one whose result
// holds the bytes of its input in the same order, whatever the two shapes are.

#include <optional>
#include <vector>

#include "passes/edit/patch.h"

namespace shaper::rewrite::layout {

/// Axis `i` of the result is axis `permutation[i]` of the input, counted from the front.
using Permutation = std::vector<size_t>;

/// Nothing unless `op` is a TRANSPOSE by known axes that keeps the encoding.
std::optional<Permutation> permutation_of(Operator op);
Permutation inverse(const Permutation& permutation);
/// The one that does `first` and then `second`.
Permutation compose(const Permutation& first, const Permutation& second);

/// A transposition at its simplest: axes of size 1 are left out, and neighbours that stay
/// neighbours are one block. Two that are equal move each element to the same offset.
struct Shuffle {
  Dims sizes;  ///< Of the blocks, in the result's order.
  Permutation order;

  static Shuffle of(const Dims& input, const Permutation& permutation);
  [[nodiscard]] bool moves_nothing() const { return order.size() <= 1; }
  friend bool operator==(const Shuffle&, const Shuffle&) = default;
};

/// Whether an element's encoding does not depend on where it lies, as per-axis scales do.
bool is_uniformly_encoded(Tensor tensor);
/// RESHAPE, SQUEEZE or EXPAND_DIMS: the views whose operands and options give their shape.
inline bool is_reshape(Operator op) { return op.has(Trait::view) && !op.has(Trait::stablehlo); }
/// The tensor that `op` is a view of for every size, or null.
Tensor viewed(Operator op);
/// Whether a RESHAPE gives the same shape when it reads `input`, which has as many elements as
/// what it reads now.
bool can_reshape_instead(Operator reshape, Tensor input);

// These add to the patch, unless they return false.

/// Lets the readers of a result that is known to hold the elements of `input` read that instead.
bool bypass(Patch& patch, Tensor result, Tensor input);
/// Turns `op`, whose result is known to hold the bytes of `input`, into a RESHAPE of that.
bool become_reshape(Patch& patch, Operator op, Tensor input);
/// Turns `op` into this TRANSPOSE, or bypasses it where the permutation is the identity.
void become_transpose(Patch& patch, Operator op, Tensor input, const Permutation& permutation);

}  // namespace shaper::rewrite::layout
