#pragma once

// Conformer and Transformer-XL move scores by distance into place with a shift that is made of two
// reshapes: [n, m] is padded to [n, m+1], read as [m+1, n], cut to [m, n], and read as [n, m].
// Their sizes swap places, as a transposition's do, whatever factors they happen to share.

#include "passes/resize/solver/size_system.h"

namespace shaper::resize {

/// For either of those reshapes, a map that says so.
std::optional<axes::AxisMap> relative_shift_map(Operator op);

/// For the last two sizes of such a reshape's result. If `m` was `2*n - 1` or `n`, it lists the
/// distances between any two positions, or those in one direction.
void relate_distances(SizeSystem& system, Operator op, SizeId rows, SizeId columns);

}  // namespace shaper::resize
