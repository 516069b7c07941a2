#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

#include "ir/operators/operators.h"

namespace shaper {

/// A release of TensorFlow Lite, such as 2.3. LiteRT counts `min_runtime_version` in these too.
struct Release {
  int series = 0;
  int number = 0;
  friend auto operator<=>(const Release&, const Release&) = default;
};

inline constexpr Release newest_release{.series = 2, .number = 23};

/// Nothing unless it is one of 1.5 to 1.15, or from 2.0 to the newest.
std::optional<Release> release_named(std::string_view name);

/// 0 if the release lacks the operator.
int32_t highest_version_in(Release release, OpCode code);

/// The first release that has this version of an operator; 0.0 where that is not recorded.
Release first_release(OpCode code, int32_t version);

}  // namespace shaper
