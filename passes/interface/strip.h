#pragma once

#include "ir/module.h"

namespace shaper {

/// Drops the debug metadata, and the names of all tensors but the model's inputs and outputs.
void strip(Module& module);

/// Gives each tensor without a name a short one of its own, as luci needs.
void name_unnamed_tensors(Module& module);

}  // namespace shaper
