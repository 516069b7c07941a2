#pragma once

// New tables, in the encoding of an old one. Each is a constant, or is computed at run time if its
// sizes are dynamic or it is too large for the budget. They throw a Fault where it cannot be.

#include "passes/resize/constants/recipe.h"
#include "passes/resize/plan.h"

namespace shaper::resize::tables {

/// `sizes` are those that the recipe's axes refer to, and `dims` is the table's new shape.
Tensor make_table(Patch& patch, Tensor like, const Recipe& recipe, std::string_view reading,
                  const Dims& sizes, const Dims& dims);

/// The rows of such a table at these positions, in the shape of `[positions] + dims[1:]`. It has no
/// pieces, and its first axis is its recipe's.
Tensor make_rows(Patch& patch, Tensor like, const Recipe& recipe, std::string_view reading,
                 const Dims& sizes, const Dims& dims, Tensor positions);

/// Plans an operand of the shape `dims` with these elements.
void plan_table(Plan& plan, Operator op, size_t slot, Expression elements, const Dims& dims);

}  // namespace shaper::resize::tables
