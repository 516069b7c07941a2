#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "ir/handles.h"

namespace shaper::rewrite {

/// The elements of an INT64 tensor, if they are known and INT32 holds them.
inline std::optional<std::vector<int64_t>> narrow_numbers(Tensor tensor) {
  auto numbers = tensor.type() == TensorType::INT64 ? tensor.numbers() : std::nullopt;
  const auto fits = [](int64_t number) { return std::in_range<int32_t>(number); };
  return numbers && std::ranges::all_of(*numbers, fits) ? numbers : std::nullopt;
}

}  // namespace shaper::rewrite
