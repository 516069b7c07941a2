#pragma once

// Computes the results of an operator whose operands are known (known_tensor.h).
//
// Elements come from the operator's inference rule, so that folding and value propagation cannot
// disagree, and from layers.h where no rule computes them. A rule that only moves elements is run
// on their places, and so works for any type. Quantised and 16-bit numbers are decoded, computed as
// floats, and encoded again.

#include <functional>
#include <optional>
#include <vector>

#include "ir/handles.h"
#include "passes/infer/rule.h"

namespace shaper {

/// Asked once, before the work begins, whether it may take this many steps (edit/budget.h).
using Allowance = std::function<bool(double steps)>;
/// The bytes of each result.
using ResultData = std::vector<Bytes>;

/// Whether an operand of an operator with `Trait::moves` holds elements that it moves.
bool is_moved(Operator op, size_t slot);

/// Nothing if an operand is not known, if the operator or its types are beyond the evaluator, or if
/// the runtime would fail. The results must have static shapes.
std::optional<ResultData> evaluate(Rule& rule, Operator op, const Allowance& allow);

/// For an operator that moves the elements of just one operand, a DEQUANTIZE of a constant: the
/// results in the encoding of that constant.
std::optional<ResultData> move_stored_elements(Rule& rule, Operator op, const Allowance& allow);

}  // namespace shaper
