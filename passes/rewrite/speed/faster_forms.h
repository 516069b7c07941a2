#pragma once

#include "passes/edit/driver.h"

namespace shaper::rewrite {

// The forms that no target needs as a lowering. Like one, each builds what replaces an operator.
BuildPatch depthwise_in_pieces;
BuildPatch separable_pool;
BuildPatch softmax_of_scaled;
BuildPatch last_axis_first;

// These adapt a lowering. In this namespace, each hides the lowering that has its name.
BuildPatch repeated_channels;
BuildPatch transpose_conv_in_phases;
BuildPatch constant_exponent;
BuildPatch mirror_pad_as_gather;

}  // namespace shaper::rewrite
