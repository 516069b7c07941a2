#pragma once

// Turning the results of operators into constants.

#include <optional>

#include "passes/edit/editor.h"

namespace shaper {

/// The bytes that a result would take as a constant. Nothing if it cannot be one: its shape or its
/// size is open, or it has fields that would give a buffer another meaning.
std::optional<size_t> constant_size(Tensor result);

/// Folds a result that something reads and whose elements inference knows as numbers.
bool fold_known_result(Editor& editor, Tensor result);

}  // namespace shaper
