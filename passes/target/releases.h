#pragma once

#include <compare>
#include <cstdint>

#include "ir/operators/operators.h"

namespace shaper {

/// A release of TensorFlow Lite, such as 2.3. LiteRT counts `min_runtime_version` in these too.
struct Release {
  int series = 0;
  int number = 0;
  friend auto operator<=>(const Release&, const Release&) = default;
};

/// The first release that has this version of an operator; 0.0 where that is not recorded.
Release first_release(OpCode code, int32_t version);

}  // namespace shaper
