#pragma once

// Finds in a model's first subgraph the sizes that its metadata depends on.

#include "passes/metadata/described_sizes.h"

namespace shaper {

DescribedSizes measure_described_sizes(const Module& module, DescribedSizes::Of shapes);

}  // namespace shaper
