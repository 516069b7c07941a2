#pragma once

// PyTorch pads a strided window by a fixed amount on both sides. Where that happens to be SAME at
// the exported size, converters write SAME, which at other sizes shifts the window.

#include "passes/analysis/axes/axis_map.h"

namespace shaper {

bool is_strided_window(const axes::Link& link);
/// The length of a window, dilation included.
Dim window_span(const axes::Link& window);
bool pads_as_same(const axes::Link& window);
/// The amounts that its options give as numbers, both sides together.
Dim stated_padding(const axes::Link& window);
/// What SAME adds to `size` elements, of which the smaller half goes before them.
Dim same_padding(const axes::Link& window, Dim size);

/// What the strided windows of a model show of how its framework pads.
struct PaddingHabits {
  bool is_pytorch = false;    ///< By its names.
  bool pads_evenly = false;   ///< Some window has a PAD with equal amounts on both sides.
  bool pads_by_size = false;  ///< Some convolution has an uneven SAME padding.
  bool rounds_up = false;     ///< Some pool has more padding behind than before.

  explicit PaddingHabits(const Module& module);
  /// Whether SAME is likely to stand for a fixed padding.
  [[nodiscard]] bool has_fixed_paddings() const {
    return (is_pytorch || pads_evenly) && !pads_by_size;
  }
};

/// Whether it is a PAD with equal amounts on both sides of each axis.
bool is_even_pad(Operator pad);

}  // namespace shaper
