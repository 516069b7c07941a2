#pragma once

#include "passes/analysis/same_padding.h"
#include "passes/resize/plan.h"

namespace shaper::resize {

/// What the SAME padding of a strided window stands for in a model that `has_fixed_paddings`.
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
