#pragma once

// Constants that are made from another, once however many operators read that.

#include <absl/functional/function_ref.h>

#include "passes/edit/patch.h"

namespace shaper::lower {

/// The buffer that `make` gave when it was first asked for `what` of a constant with this data,
/// type, shape and quantisation. `variant` tells apart whatever else it depends on.
BufferId derived_once(Patch& patch, Tensor constant, std::string_view what, size_t variant,
                      absl::FunctionRef<Bytes()> make);

/// A quantised tensor's real numbers as FLOAT32: a constant, or else a DEQUANTIZE. Another tensor
/// is returned as it is.
Tensor in_reals(Patch& patch, Tensor tensor);

/// One scale for all elements.
Encoding uniform(Patch& patch, TensorType type, float scale, int64_t zero_point = 0);

}  // namespace shaper::lower
