#pragma once

#include "ir/module.h"
#include "ir/support/diagnostics.h"
#include "passes/infer/given_sizes.h"

namespace shaper {

/// Turns an input into a constant with these elements. Throws BadRequest before it changes
/// anything.
void freeze_input(Module& module, GivenSizes& given, ValueRef input, const Literal& literal,
                  const Listener& listener);

}  // namespace shaper
