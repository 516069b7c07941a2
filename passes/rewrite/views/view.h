#pragma once

// Operators that only move elements, or leave them where they are. A *view* is one whose result
// holds the bytes of its input in the same order, whatever the two shapes are.

#include "passes/analysis/movement.h"
#include "passes/analysis/views.h"
#include "passes/edit/patch.h"

namespace shaper::rewrite {

/// Whether the tensor's bytes mean the same in any shape, and each of its sizes has a formula.
bool has_movable_elements(Tensor tensor);

/// Whether a RESHAPE gives the same shape when it reads `input`, which has as many elements as
/// what it reads now.
bool can_reshape_instead(Operator reshape, Tensor input);

/// Lets the readers of a result that is known to hold the elements of `input` read that instead.
/// False if they cannot.
bool bypass(Patch& patch, Tensor result, Tensor input);
/// Turns `op`, whose result is known to hold the bytes of `input`, into a RESHAPE of that, if a
/// portable target gives its shape.
void become_reshape(Patch& patch, Operator op, Tensor input);
/// Turns `op` into this TRANSPOSE, or bypasses it where the permutation is the identity.
void become_transpose(Patch& patch, Operator op, Tensor input, const Order& permutation);

}  // namespace shaper::rewrite
