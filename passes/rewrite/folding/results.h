#pragma once

// Turning the results of operators into constants.

#include <optional>
#include <span>

#include "passes/rewrite/rewriter.h"

namespace shaper::rewrite {

/// The bytes that a result would take as a constant. Nothing if it cannot be one: its shape or its
/// size is open, or it has fields that would give a buffer another meaning.
std::optional<size_t> constant_size(Tensor result);

/// Makes such a result a constant. Each RESHAPE whose target it is gets an option that agrees.
void fold_result(Rewriter& rewriter, Tensor result, Bytes data);

/// Folds a result that something reads and whose elements inference knows as numbers.
bool fold_known_result(Rewriter& rewriter, Tensor result);

/// The options of a RESHAPE that has this target as its operand.
Record reshape_options(Rewriter& rewriter, std::span<const int64_t> target);

/// A constant RESHAPE target that takes `input` to `result`, which has as many elements, at all
/// sizes.
std::optional<std::vector<int64_t>> constant_target(const Shape& input, const Shape& result);

}  // namespace shaper::rewrite
