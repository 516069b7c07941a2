#pragma once

#include "ir/diagnostics.h"
#include "ir/module.h"

namespace shaper {

/// Names the dynamic input sizes as the stored report does, if there is one. A report that cannot
/// be read, or does not fit the model, costs only the names.
void read_annotation(Module& module, const Listener& listener);

}  // namespace shaper
