#pragma once

#include "passes/edit/patch.h"

namespace shaper::lower {

/// The numbers of INT8 as UINT8, or the reverse. Bytes without a scale count as whole numbers.
Encoding flipped_encoding(Patch& patch, Tensor x);

}  // namespace shaper::lower
