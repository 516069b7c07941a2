#pragma once

#include "passes/edit/editor.h"

namespace shaper::memory {

/// Computes the layers that need more than `budget` bytes in strips, with the least extra work that
/// is found. False, without an edit, if no strips do. Gaps in a placement may still add to that.
bool cut_into_strips(Editor& editor, uint64_t budget);

/// The least budget for which `cut_into_strips` succeeds.
uint64_t least_budget(const Editor& editor);

}  // namespace shaper::memory
