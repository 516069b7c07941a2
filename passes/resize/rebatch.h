#pragma once

#include "ir/input_shape.h"
#include "ir/module.h"

namespace shaper {

/// Gives a graph another batch size, so that one run gives what single runs on each sample would.
/// The facts must be up to date and adopted. Throws a Fault that names the operator, before it
/// changes anything, where the batch cannot be followed with certainty.
/// Returns whether nodes were added, which leaves the graph in need of compacting.
bool rebatch(Module& module, GraphId graph, const GivenSize& batch);

}  // namespace shaper
