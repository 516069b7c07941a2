#pragma once

// Control flow whose way is the same in every run.

#include "passes/rewrite/rewriter.h"

namespace shaper::rewrite {

/// IF(known, x...)  ->  the operators of the branch that it takes, in their order, reading x.
bool inline_taken_branch(Rewriter& rewriter, Operator op);

/// WHILE(x...)  ->  x..., where the condition is false from the start.
bool skip_idle_loop(Rewriter& rewriter, Operator op);

}  // namespace shaper::rewrite
