#pragma once

// Control flow whose way is the same in every run.

#include "passes/edit/patch.h"

namespace shaper {

/// IF(known, x...)  ->  the operators of the branch that it takes, in their order, reading x.
/// STABLEHLO_COMPOSITE(x...)  ->  those of its decomposition.
void inline_call(Patch& patch, Operator op);

/// Adds the operators of a subgraph that nothing calls, and that goes afterwards, state and all.
/// Returns what stands for each of its tensors, or none.
std::vector<ValueId> move_subgraph(Patch& patch, GraphId subgraph, const Tensors& arguments);

/// WHILE(x...)  ->  the operators of each trip in turn, where the condition is known for each.
void unroll_loop(Patch& patch, Operator op, size_t most_operators);

/// WHILE(x...)  ->  x..., where the condition is false from the start.
void skip_idle_loop(Patch& patch, Operator op);

}  // namespace shaper
