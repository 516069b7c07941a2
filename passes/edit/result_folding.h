#pragma once

// Turning the results of operators into constants.

#include <optional>

#include "passes/edit/patch.h"
#include "passes/evaluate/evaluator.h"

namespace shaper {

/// The bytes that a result would take as a constant. Nothing if it cannot be one: its shape or its
/// size is open, or it has fields that would give a buffer another meaning.
std::optional<size_t> constant_size(Tensor result);

/// Folds a result that something reads and whose elements inference knows as numbers.
bool fold_known_result(Patch& patch, Tensor result);

// These give nothing for a tensor of another kind, or if the budget does not allow it.

/// A sparse constant's elements, all of them.
std::optional<Bytes> dense_data(Patch& patch, Tensor sparse);
/// A constant's real numbers, as FLOAT32.
std::optional<Bytes> dequantized_data(Patch& patch, Tensor constant);
/// The results of a pure operator of constants, however large they are.
std::optional<ResultData> compute_results(Patch& patch, Operator op);

/// As a constant, a tensor that the patch has made of constants. Throws DeadEnd if it cannot be.
Tensor computed_now(Patch& patch, Tensor made);

}  // namespace shaper
