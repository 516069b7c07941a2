#pragma once

#include <algorithm>
#include <cstdint>

namespace shaper::kernels {

/// A window's way along one axis of known size, under SAME or VALID padding.
struct Slide {
  int64_t size;
  int64_t taps;
  int64_t positions;
  int64_t stride;
  int64_t dilation = 1;

  /// Where in the input a tap lies. In the padding, that is below 0 or from `size` on.
  [[nodiscard]] int64_t place(int64_t position, int64_t tap) const {
    const int64_t padding = (positions - 1) * stride + (taps - 1) * dilation + 1 - size;
    return position * stride + tap * dilation - std::max<int64_t>(padding, 0) / 2;
  }
  [[nodiscard]] bool is_inside(int64_t place) const { return place >= 0 && place < size; }
};

}  // namespace shaper::kernels
