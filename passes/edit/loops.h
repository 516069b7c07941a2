#pragma once

// New WHILE loops.

#include <absl/functional/function_ref.h>

#include "passes/edit/patch.h"

namespace shaper {

/// Appends blank subgraphs for this many loops. Inference and the editor take the number of
/// subgraphs as fixed, so this comes before both. `Editor::finish` drops those that stay blank.
void reserve_loops(Module& module, size_t count);

/// Builds one trip, whose number from 0 is the INT32 scalar `trip`. It puts in `carried` what the
/// next one gets, in the same shapes. Their sizes are on offer.
using BuildTrip = void(Patch& body, Tensor trip, Tensors& carried);

/// Adds a loop to a required patch, and returns the tensors that it carries, which must not be
/// quantised, after the last trip.
Tensors add_loop(Patch& patch, Dim trips, const Tensors& carried,
                 absl::FunctionRef<BuildTrip> build);

}  // namespace shaper
