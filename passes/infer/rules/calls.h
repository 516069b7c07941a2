#pragma once

#include "passes/infer/operation.h"

namespace shaper {

/// Records what a node passes to a subgraph, which is what the subgraph's own tensors go by.
void note_call(Operation& op, GraphId graph, const Facts& arguments, bool may_run = true);

/// The one element of a condition or index, as far as it is known.
Dim only_element(const Fact& fact);

}  // namespace shaper
