#pragma once

#include "passes/edit/patch.h"

namespace shaper::lower {

/// Puts the elements at these places of a static axis before and behind it.
using AddBorders = Tensor(Patch& patch, Tensor x, size_t axis, const Numbers& before,
                          const Numbers& behind);

/// Replaces a MIRROR_PAD, one axis at a time. A dynamic axis is joined to slices of itself.
void mirror_each_axis(Patch& patch, Operator op, AddBorders* add_borders);

}  // namespace shaper::lower
