#pragma once

#include "passes/edit/driver.h"

namespace shaper::rewrite {

// The forms that no target needs as a lowering. Like one, each builds what replaces an operator.
BuildPatch depthwise_in_pieces;
BuildPatch transpose_conv_in_phases;
BuildPatch separable_pool;
BuildPatch softmax_of_scaled;
BuildPatch last_axis_first;

}  // namespace shaper::rewrite
