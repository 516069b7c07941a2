#pragma once

// FULLY_CONNECTED weights that are sparse or shuffled, which runtimes read only in some cases.

#include <vector>

#include "ir/handles.h"

namespace shaper {

/// Whether the layer is known to multiply just one row by its weights.
[[nodiscard]] bool has_one_row(Operator layer);

/// Whether a matrix is sparse, with every row stored in order, and in blocks of these sizes along
/// these axes.
[[nodiscard]] bool has_sparse_format(Tensor weights, const std::vector<int32_t>& blocked_axes,
                                     const std::vector<int32_t>& block_sizes);

}  // namespace shaper
