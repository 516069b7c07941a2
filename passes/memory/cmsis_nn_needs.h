#pragma once

#include "passes/memory/kernel_needs.h"

namespace shaper::memory {

/// Turns the needs of a builtin operator's reference kernel into those of CMSIS-NN's, as the
/// runtime builds it by default: optimised for speed.
void adapt_to_cmsis_nn(Operator op, Flavor flavor, KernelNeeds& needs);

}  // namespace shaper::memory
