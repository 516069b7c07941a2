#pragma once

// Constants that are made from another, once however many operators read that.

#include <absl/functional/function_ref.h>

#include "passes/edit/patch.h"

namespace shaper::lower {

inline constexpr std::string_view over_budget = "its new weights would be too large";

/// The buffer that `make` gave when it was first asked for `what` of a constant with this data,
/// type, shape and quantisation. `variant` tells apart whatever else it depends on.
/// `what` must be a literal.
BufferId derived_once(Patch& patch, Tensor constant, std::string_view what, size_t variant,
                      absl::FunctionRef<Bytes()> make);

}  // namespace shaper::lower
