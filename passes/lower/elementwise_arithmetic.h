#pragma once

#include "passes/edit/patch.h"

namespace shaper::lower {

/// Replaces a POW by one constant with a few products and a root. False if those do not give it.
bool multiply_power_out(Patch& patch, Operator op);

}  // namespace shaper::lower
