#pragma once

// The constant targets that let a RESHAPE give a shape at all sizes.

#include <optional>
#include <vector>

#include "ir/tensor/shape.h"

namespace shaper {

/// The one that takes `input` to `result`, which has as many elements, on LiteRT.
std::optional<std::vector<int64_t>> constant_target(const Shape& input, const Shape& result);

/// The same, only if all runtimes read it alike: it holds no 0, and fits the `new_shape` option.
/// For an edit that makes a RESHAPE where there was none.
std::optional<std::vector<int64_t>> portable_target(const Shape& result);

}  // namespace shaper
