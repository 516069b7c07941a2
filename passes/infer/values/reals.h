#pragma once

// FLOAT32 arithmetic. Numbers are computed as the runtime does. A formula is followed only through
// steps that do not round: scaling by a short binary fraction, and one division by a whole number
// straight before rounding to one. That takes each size to have few enough bits for a float.

#include <optional>

#include "ir/operators/operators.h"
#include "ir/tensor/fact.h"

namespace shaper::values {

inline Element real(float number) { return {.dim = 1, .scale = number}; }
std::optional<float> real_number(Element x);

Element to_real(Dim integer);
/// Rounds toward zero.
Dim truncate(Element x);

Element real_unary(OpCode code, Element x);
/// Comparisons give the integer 0 or 1. GREATER and GREATER_EQUAL are left to the caller.
Element real_binary(OpCode code, Element a, Element b);

}  // namespace shaper::values
