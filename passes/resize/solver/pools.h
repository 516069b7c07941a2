#pragma once

// Pools whose windows were worked out from the size of their input.

#include "passes/resize/plan.h"

namespace shaper::resize {

/// Lets the window cover `size` elements of an axis. For a formula, the pool becomes a reduction.
void plan_global_pool(Plan& plan, Operator op, size_t axis, Dim size);

/// Lets the pool give as many cells along an axis as it did. Where they do not divide `size`, they
/// overlap as in PyTorch, and each is reduced on its own.
void plan_adaptive_pool(Plan& plan, Operator op, size_t axis, Dim size);

}  // namespace shaper::resize
