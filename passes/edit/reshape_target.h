#pragma once

// The constant targets that let a RESHAPE give a shape at all sizes.

#include <optional>
#include <vector>

#include "ir/handles.h"

namespace shaper {

/// The one that takes `input` to `result`, which has as many elements, on LiteRT.
std::optional<std::vector<int64_t>> constant_target(const Shape& input, const Shape& result);

/// The same, only if all runtimes read it alike: it holds no 0, and fits the `new_shape` option.
/// For an edit that makes a RESHAPE where there was none.
std::optional<std::vector<int64_t>> portable_target(const Shape& result);

/// The options of a RESHAPE that has this operand as its target. Beside a constant they repeat it.
Record new_shape_option(Storage& storage, Tensor target);

}  // namespace shaper
