#pragma once

// PyTorch pads a strided window by a fixed amount on both sides. Where that happens to be SAME at
// the exported size, converters write SAME, which at other sizes shifts the window.

#include "passes/resize/plan.h"

namespace shaper::resize {

/// The length of a window, dilation included.
Dim window_span(const axes::Link& window);
bool pads_as_same(const axes::Link& window);
/// What SAME adds to `size` elements, of which the smaller half goes before them.
Dim same_padding(const axes::Link& window, Dim size);

/// Whether a model shows that habit, by its names or by its explicit pads, and has no
/// convolution whose SAME padding is uneven.
bool has_fixed_paddings(const Module& module);

/// What the SAME padding of a strided window stands for in such a model.
struct FixedPadding {
  Dim amount;      ///< On each side.
  bool rounds_up;  ///< A pool's `ceil_mode`, which shows as more padding behind than before.

  static std::optional<FixedPadding> of(Operator op, const axes::AxisMap& map,
                                        const axes::Link& window);
  [[nodiscard]] Dim positions(const axes::Link& window, Dim size) const;
};

/// Keeps such padding as it was, in a PAD where SAME would now differ.
void plan_fixed_padding(Plan& plan, Operator op);

}  // namespace shaper::resize
