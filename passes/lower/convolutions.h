#pragma once

// Forms of depthwise convolutions that rewrites build too.

#include "passes/edit/patch.h"

namespace shaper::lower {

/// For a CONV_2D whose groups have one channel each: the order of its filter's axes, and its
/// options, as a DEPTHWISE_CONV_2D.
inline const Order filters_last{3, 1, 2, 0};
Record depthwise_options(Patch& patch, Operator conv, int64_t multiplier);

/// Replaces the `depth_multiplier` of a DEPTHWISE_CONV_2D with a GATHER of its input.
void repeat_channels(Patch& patch, Operator op);

}  // namespace shaper::lower
