#pragma once

// Copies of tensors, for where a runtime needs two that are apart.

#include <absl/functional/function_ref.h>

#include "passes/edit/editor.h"

namespace shaper {

/// Makes a copy of `x` in memory of its own, at the place of `place`, and lets `use` put it to use.
/// Of the operators that can copy, it takes the first that the target has nothing against.
void apply_with_copy(Editor& editor, Operator place, Tensor x,
                     absl::FunctionRef<void(Patch&, Tensor copy)> use);

/// Gives each writer of passes/analysis/in_place.h a copy to overwrite. The graphs must be sorted.
void copy_overwritten_operands(Editor& editor, const Listener& listener);

}  // namespace shaper
