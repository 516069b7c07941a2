#pragma once

// What the operators around a scalar say of where it comes from.

#include "passes/resize/solver/graph_sizes.h"

namespace shaper::resize {

/// How many elements a reduction or a product of matrices adds up.
struct TermCount {
  enum class Kind : uint8_t { sum, mean, product };

  Kind kind = Kind::sum;
  Dim old = 1;
  Dim now = 1;
  bool is_scaled_after = false;  ///< The scalar meets the result, and not the terms.
};

/// Those with only views and other scalings between them and `op`, which works on `data`.
std::vector<TermCount> counts_around(GraphSizes& sizes, Operator op, Tensor data);

/// What a tensor is computed from, back to the last layer with weights.
struct Lineage {
  /// The axes on the way, with their parts and the inputs' axes that they follow, the nearest
  /// first.
  LengthList lengths;
  bool has_positions = false;  ///< A grid or the place of a maximum goes into it.
  bool is_looked_up = false;   ///< It comes from an embedding.
  Tensor input;                ///< The one that it is, element by element.
  /// Whether it is an even column of some tensor, which coordinates have `x` in.
  std::optional<bool> is_even_column;
};

Lineage lineage_of(GraphSizes& sizes, Tensor data);

/// Whether a RELU6 comes just before or after it, as in a hard sigmoid.
bool is_beside_relu6(Operator op, Tensor data);

}  // namespace shaper::resize
