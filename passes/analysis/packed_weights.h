#pragma once

// FULLY_CONNECTED weights that are sparse or shuffled, which runtimes read only in some cases.

#include <optional>
#include <string_view>

#include "ir/handles.h"
#include "ir/support/diagnostics.h"

namespace shaper {

/// Whether the layer is known to multiply just one row by its weights.
[[nodiscard]] bool has_one_row(Operator layer);

/// Why onert would run the layer and get wrong values, if its weights had this sparsity.
[[nodiscard]] std::optional<std::string_view> onert_misreads(Operator layer, Record sparsity);

/// Whether LiteRT's kernel for the layer lacks the sparse format of its weights.
[[nodiscard]] bool litert_lacks_sparse_format(Operator layer);

/// For a model that is written as Circle.
void warn_of_misread_weights(const Module& module, const Listener& listener);

}  // namespace shaper
