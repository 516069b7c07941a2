#pragma once

#include "ir/module.h"
#include "ir/support/diagnostics.h"

namespace shaper {

/// Names the dynamic input sizes as the stored report does, if there is one. A report that cannot
/// be read, or does not fit the model, costs only the names.
void read_annotation(Module& module, const Listener& listener);

}  // namespace shaper
