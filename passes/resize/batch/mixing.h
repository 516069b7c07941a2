#pragma once

// Whether a model that was made for several samples keeps them apart.

#include <set>

#include "passes/resize/solver/graph_sizes.h"

namespace shaper::resize {

/// Refuses unless each size that changes in the last solution is free in every operator.
void require_samples_apart(GraphSizes& sizes);

/// Whether a dynamic batch, which goes by these symbols, is free in every operator, and leads each
/// output.
bool keeps_samples_apart(const Module& module, GraphId entry, const std::set<const Symbol*>& batch);

}  // namespace shaper::resize
