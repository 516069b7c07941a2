#pragma once

// What a window was in the network, before a converter wrote it down for one size.

#include "passes/analysis/same_padding.h"

namespace shaper::resize {

enum class Sliding : uint8_t {
  same,      ///< It is padded as SAME does at each size.
  floor,     ///< Its padding is fixed, and a last window that does not fit is dropped,
  ceil,      ///< or kept, as by PyTorch's `ceil_mode`.
  whole,     ///< It covers the axis.
  adaptive,  ///< It gives a fixed number of cells.
};

using Slidings = absl::InlinedVector<Sliding, 4>;

/// The padding at the end with which rounding down gives the windows of `ceil_mode`. That keeps no
/// window that would start behind the last element.
Dim room_to_round_up(const axes::Link& window, Dim before);

/// Those that the operator, its names and the model's habits allow, the likeliest first.
Slidings slidings_of(Operator op, const axes::AxisMap& map, const axes::Link& window,
                     const PaddingHabits& habits);

/// Likewise for a PAD whose amounts equal the SAME padding of the strided window after it.
Slidings slidings_of_pad(Operator pad, Operator window, bool is_even, const PaddingHabits& habits);

}  // namespace shaper::resize
