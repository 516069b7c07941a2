#pragma once

#include "passes/resize/solver/graph_sizes.h"

namespace shaper::resize {

/// Plans the attributes of a composite that restate one of its sizes. A delegate reads them in
/// place of the decomposition. Only their names tell which they are, as equal numbers prove
/// nothing.
void plan_attributes(GraphSizes& sizes, Plan& plan, Operator composite);

}  // namespace shaper::resize
