#pragma once

#include "passes/resize/constants/tables.h"
#include "passes/resize/solver/graph_sizes.h"

namespace shaper::resize {

/// Solves for these sizes of the inputs, and plans all that must change with them. Throws a
/// Refusal.
Plan make_plan(GraphSizes& sizes, const GivenList& given, Tables& tables);

}  // namespace shaper::resize
