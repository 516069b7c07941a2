#pragma once

// TensorFlow writes a dilated convolution as
//
//   BATCH_TO_SPACE_ND(CONV(SPACE_TO_BATCH_ND(x, block, paddings)), block, crops)
//
// which is CONV with the block as its dilation, over x padded by `paddings - crops`. For one
// spatial axis, a view on either side of CONV adds and drops the other.

#include "passes/edit/patch.h"

namespace shaper {

/// Replaces such a BATCH_TO_SPACE_ND with the dilated convolution, and leaves any other alone.
void dilate_convolution_under(Patch& patch, Operator op);

}  // namespace shaper
