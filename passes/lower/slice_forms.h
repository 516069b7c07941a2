#pragma once

#include "passes/infer/shapes/slice.h"
#include "passes/lower/forms.h"

namespace shaper::lower {

/// What a SLICE or STRIDED_SLICE takes of each axis of its input.
shapes::Cuts input_cuts(Operator op);
bool takes_all(const shapes::Cut& cut, Dim size);
/// A SLICE, for cuts without strides.
Tensor sliced(Patch& patch, Tensor x, const shapes::Cuts& cuts);
/// A STRIDED_SLICE with masks only for an end that no number can state.
Tensor strided(Patch& patch, Tensor x, const shapes::Cuts& cuts);

}  // namespace shaper::lower
