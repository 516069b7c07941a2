#pragma once

#include "passes/memory/kernel_needs.h"

namespace shaper::memory {

/// What a custom operator that comes with TFLite Micro keeps, and its scratch buffers. Any other is
/// unknown, and so is one that lacks an option on which those depend.
KernelNeeds custom_needs(Operator op, Flavor flavor);

}  // namespace shaper::memory
