#pragma once

// The lowerings that change control flow. What they make is the model's own, and is lowered in its
// turn. They leave the facts of called subgraphs stale, so inference starts over after each step.

#include "passes/lower/lowering.h"

namespace shaper::lower {

/// Whether the target refuses an operator that a row of this kind is for, or one that it calls.
bool needs_stage(const Module& module, const Target& target, Lowering::Kind stage);
/// Applies the rows of this kind in the first subgraph in which any does. Returns their counts.
/// The last stage needs `recurrent::reserve_loops`.
std::vector<size_t> step_stage(Editor& editor, Lowering::Kind stage, Ledger& ledger,
                               const Listener& listener);

}  // namespace shaper::lower
