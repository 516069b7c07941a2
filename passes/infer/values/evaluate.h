#pragma once

// Elementwise operators on single elements, as the runtime computes them. Value propagation and
// constant folding share these. What is not certain to match the runtime comes back unknown.

#include "ir/operators/operators.h"
#include "ir/tensor/fact.h"

namespace shaper::values {

/// `type` is that of the operands.
Element unary(OpCode code, TensorType type, Element x);
Element binary(OpCode code, TensorType type, Element a, Element b);
Element activate(schema::ActivationFunctionType activation, TensorType type, Element x);
Element cast(TensorType from, TensorType to, Element x);
Element select(Element condition, Element a, Element b);

/// A small whole number, in any type.
Element whole(TensorType type, int64_t number);

}  // namespace shaper::values
