#pragma once

#include <cmath>
#include <optional>

#include "ir/handles.h"

namespace shaper {

/// A constant whose elements are all the same real number.
struct Scalar {
  double value = 0;
  double tolerance = 0;  ///< What its encoding may have lost.

  [[nodiscard]] bool is(double number) const { return std::abs(number - value) <= tolerance; }
};

/// For a small constant of any type, also behind a DEQUANTIZE.
std::optional<Scalar> read_scalar(Tensor tensor);

}  // namespace shaper
