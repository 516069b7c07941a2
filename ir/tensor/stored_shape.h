#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <span>

#include "ir/tensor/shape.h"

namespace shaper {

/// The shape that a file gives a tensor.
struct StoredShape {
  std::span<const int32_t> sizes;      ///< What a runtime allocates, also for a dynamic axis.
  std::span<const int32_t> signature;  ///< Empty, or negative for each dynamic axis.
  bool ranked = false;

  /// Dynamic sizes are unknown.
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] Dim element_count() const;
  [[nodiscard]] bool is_dynamic(size_t axis) const {
    return sizes[axis] < 0 || (!signature.empty() && signature[axis] < 0);
  }
  /// An empty `shape` that nothing marks as a scalar: it may be one, or say nothing.
  [[nodiscard]] bool is_ambiguous() const { return !ranked && sizes.data() != nullptr; }
  /// Whether it has the same numbers as `inferred`, and is dynamic where that has none.
  [[nodiscard]] bool says(const Shape& inferred) const;
};

/// The two lists that a file holds for a ranked shape.
struct ShapeFields {
  absl::InlinedVector<int32_t, 8> sizes;
  absl::InlinedVector<int32_t, 8> signature;

  /// A dynamic axis keeps the number in `before`, which is all that TFLite Micro reads.
  ShapeFields(const Dims& dims, const StoredShape& before);
};

}  // namespace shaper
