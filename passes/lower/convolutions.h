#pragma once

// A CONV_2D whose groups have one channel each, as a DEPTHWISE_CONV_2D.

#include "passes/edit/patch.h"

namespace shaper::lower {

/// The order of the filter's axes.
inline const Order filters_last{3, 1, 2, 0};
Record depthwise_options(Patch& patch, Operator conv, int64_t multiplier);

}  // namespace shaper::lower
