#pragma once

// How operators work on quantised activations, after LiteRT's specification for 8 and 16 bits.

#include <optional>

#include "ir/handles.h"
#include "ir/tensor/quantization.h"

namespace shaper::quantize {

enum class IntegerForm : uint8_t {
  none,      ///< It stays in FLOAT32.
  layer,     ///< It has weights, and a bias in the product of their scale and the input's.
  rescales,  ///< Each tensor has a scale of its own.
  bounded,   ///< The kernel sets the scale of the result.
  selects,   ///< Its results are some of its operands' elements, all in one scale.
  averages,  ///< They lie between those, and have their scale.
  inspects,  ///< Its result is no real number, and does not depend on the scale.
};

IntegerForm integer_form_of(Operator op);

constexpr bool keeps_scale(IntegerForm form) {
  return form == IntegerForm::selects || form == IntegerForm::averages;
}

/// A type with one scale and zero point.
struct Grid {
  TensorType type = TensorType::INT8;
  float scale = 1;
  int64_t zero_point = 0;

  /// The finest that holds the range, and 0.
  static Grid covering(RealRange range, TensorType type, float least_scale = 0);
  /// Of the result of a `bounded` operator.
  static Grid set_by(Operator op, TensorType type);
  /// Nothing unless it is quantised with one scale.
  static std::optional<Grid> of(Tensor tensor);

  [[nodiscard]] RealRange range() const;
  friend bool operator==(const Grid&, const Grid&) = default;
};

}  // namespace shaper::quantize
