#pragma once

#include "passes/resize/plan.h"
#include "passes/resize/solver/extent.h"

namespace shaper::resize {

/// Whether a table that no formula reproduces may lose its last rows, as learned positions may.
enum class Cutting : uint8_t { allowed, refused };

/// Plans a new constant for an operand with these axes, of which at least one changes, or refuses.
void plan_table(Plan& plan, Operator op, size_t slot, const ExtentList& axes, Cutting cutting);

}  // namespace shaper::resize
