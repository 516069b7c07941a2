#pragma once

#include <optional>
#include <vector>

#include "ir/tensor/shape.h"
#include "ir/wire/schema.h"
#include "passes/infer/shapes/needs.h"

namespace shaper::shapes {

/// What a slice takes of one axis: `count` elements from `start`, `stride` apart.
struct Cut {
  enum class Kind : uint8_t { range, index, new_axis };

  Kind kind = Kind::range;
  Dim start = 0;
  Dim count = 1;
  Dim stride = 1;

  /// Whether it keeps its axis, and skips no element between its ends.
  [[nodiscard]] bool is_contiguous() const { return kind == Kind::range && stride == 1; }
};

/// One for each axis of the input, in order, and one for each new axis.
using Cuts = std::vector<Cut>;

Cuts slice(Needs& needs, const Dims& input, const Dims& begin, const Dims& size);

/// Nothing where the masks ask for more axes than there are, which LiteRT does not define.
std::optional<Cuts> strided_slice(Needs& needs, const Dims& input, const Dims& begin,
                                  const Dims& end, const Dims& strides,
                                  const schema::StridedSliceOptions& options);

Dims sizes_of(const Cuts& cuts);

}  // namespace shaper::shapes
