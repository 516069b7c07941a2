#pragma once

#include <optional>

#include "ir/shape.h"

namespace shaper {

/// Where the batch lies in a tensor: `axis` runs over `outer` groups, each of which holds some
/// elements of each sample in turn. Where a RESHAPE merged nothing into it, `outer` is 1.
struct BatchLayout {
  size_t axis = 0;
  Dim outer = 1;

  friend bool operator==(const BatchLayout&, const BatchLayout&) = default;

  /// The number of groups in the whole tensor, were it flat.
  [[nodiscard]] Dim groups(const Dims& dims) const { return product(part(dims, 0, axis)) * outer; }
};

/// The layout in `dims` of a flat tensor with that many groups of `batch` samples. Beside a batch
/// of 1 several may fit; an axis that is just the batch is the likeliest.
std::optional<BatchLayout> find_batch(const Dims& dims, Dim groups, int64_t batch);

}  // namespace shaper
