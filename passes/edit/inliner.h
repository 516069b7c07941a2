#pragma once

// Control flow whose way is the same in every run.

#include "passes/edit/editor.h"

namespace shaper {

/// IF(known, x...)  ->  the operators of the branch that it takes, in their order, reading x.
bool inline_taken_branch(Editor& editor, Operator op);

/// STABLEHLO_COMPOSITE(x...)  ->  the operators of its decomposition, reading x.
bool inline_composite(Editor& editor, Operator op);

/// WHILE(x...)  ->  x..., where the condition is false from the start.
bool skip_idle_loop(Editor& editor, Operator op);

}  // namespace shaper
