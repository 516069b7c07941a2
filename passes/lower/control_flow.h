#pragma once

// Faults of LiteRT that lie in no single operator. Each shows only where the subgraphs concerned
// have no dynamic tensors, so any edit can expose it.

#include <vector>

#include "passes/edit/editor.h"

namespace shaper::lower {

/// An output of a branch of an IF that LiteRT does not write, or aborts on: a tensor that the
/// branch returns again, or one that LiteRT computes while it prepares, such as a SHAPE.
struct BranchOutput {
  GraphId branch;
  size_t index;
};

std::vector<BranchOutput> find_faulty_branch_outputs(const Module& module);
/// Returns a copy in the place of each.
void copy_branch_outputs(Editor& editor, const std::vector<BranchOutput>& outputs);

}  // namespace shaper::lower
