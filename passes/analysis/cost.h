#pragma once

#include "ir/findings/cost.h"
#include "ir/handles.h"

namespace shaper {

/// The multiply-accumulates of a convolution, matrix product or recurrent operator, and 0 for the
/// others. What it calls is left out.
Dim macs_of(Operator op);

/// The cost of each subgraph and operator, for the shapes that inference has found.
ModelCost cost_of(const Module& module);

}  // namespace shaper
