#pragma once

// What a slice takes of each axis, and the operators that take it.

#include "passes/edit/patch.h"
#include "passes/infer/shapes/slice.h"

namespace shaper::lower {

/// What a SLICE or STRIDED_SLICE takes of each axis of its input, if that is known.
std::optional<shapes::Cuts> known_input_cuts(Operator op);
/// Likewise, with a stride of 1 for a single place. Throws DeadEnd if it is not known.
shapes::Cuts input_cuts(Operator op);
bool takes_all(const shapes::Cut& cut, Dim size);
/// A SLICE, for cuts without strides.
Tensor sliced(Patch& patch, Tensor x, const shapes::Cuts& cuts);
/// A STRIDED_SLICE with masks only for an end that no number can state.
Tensor strided(Patch& patch, Tensor x, const shapes::Cuts& cuts);

/// Those that take all of `x`.
shapes::Cuts whole_cuts(Tensor x);
/// Whether it takes all, or neighbouring places that numbers give.
bool is_fixed_run(const shapes::Cut& cut, Dim size);
/// The `k` of a cut that is `x[-k:]` or `x[-1]` along an axis that may be shorter than that.
std::optional<int64_t> tail_length(const shapes::Cut& cut, Dim size);
/// It keeps the rank. Bounds that are fixed, or counted from the end, need no size at run time.
Tensor cut(Patch& patch, Tensor x, shapes::Cuts cuts);
/// Whether it is a constant or the DEQUANTIZE of one, whose parts would take its place in the file.
bool can_cut_constant(const Patch& patch, Tensor x);
/// The part is stored, in the same encoding.
Tensor cut_constant(Patch& patch, Tensor x, const shapes::Cuts& cuts);

}  // namespace shaper::lower
