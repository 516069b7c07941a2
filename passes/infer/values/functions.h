#pragma once

// FLOAT32 functions whose last digits differ between runtimes. Only constant folding uses them. The
// operands must be numbers, and what needs no rounding is passed on to evaluate.h.

#include "ir/graph.h"

namespace shaper::values {

Element rounded_unary(const Node& node, Element x);
Element rounded_binary(OpCode code, Element a, Element b);

}  // namespace shaper::values
