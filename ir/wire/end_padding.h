#pragma once

#include <cstddef>

namespace shaper {

/// The zero bytes that follow a model, before any trailer: XNNPACK reads so far past a constant.
inline constexpr size_t end_padding = 16;

}  // namespace shaper
