#pragma once

// Integer and boolean arithmetic of a given width.

#include "ir/operators/operators.h"
#include "ir/tensor/tensor_type.h"

namespace shaper::values {

/// `value` as an element of `type`.
///
/// Numbers wrap. So does a formula in sizes, unless the type has 32 bits or more and only sizes
/// in the thousands could overflow it: that is how models count their own elements. A formula in
/// run-time values is left as it is, and so is right only modulo the type's range.
Dim wrap(TensorType type, Dim value);

/// `value` where it is right as it stands, and unknown where it may have wrapped.
Dim exact(TensorType type, Dim value);

Dim integer_unary(OpCode code, TensorType type, Dim x);
/// Comparisons give 0 or 1. GREATER and GREATER_EQUAL are left to the caller.
Dim integer_binary(OpCode code, TensorType type, Dim a, Dim b);

}  // namespace shaper::values
