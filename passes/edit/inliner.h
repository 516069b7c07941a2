#pragma once

// Control flow whose way is the same in every run.

#include "passes/edit/patch.h"

namespace shaper {

/// IF(known, x...)  ->  the operators of the branch that it takes, in their order, reading x.
/// STABLEHLO_COMPOSITE(x...)  ->  those of its decomposition.
void inline_call(Patch& patch, Operator op);

/// WHILE(x...)  ->  the operators of each trip in turn, where the condition is known for each.
void unroll_loop(Patch& patch, Operator op, size_t most_operators);

/// WHILE(x...)  ->  x..., where the condition is false from the start.
void skip_idle_loop(Patch& patch, Operator op);

}  // namespace shaper
