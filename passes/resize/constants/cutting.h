#pragma once

#include "passes/resize/plan.h"
#include "passes/resize/solver/length.h"

namespace shaper::resize::tables {

/// The axis along which a table without a formula can lose its last rows, as learned positions
/// can. It refuses `reader` if there is none.
size_t axis_to_cut(Operator reader, Tensor table, const LengthList& lengths);

/// The first rows of a table: a constant, or a SLICE where their number is a formula.
Tensor cut_table(Patch& patch, Tensor table, size_t axis, Dim rows);

}  // namespace shaper::resize::tables
