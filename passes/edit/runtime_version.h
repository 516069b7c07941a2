#pragma once

#include "ir/module.h"

namespace shaper {

/// Raises the metadata `min_runtime_version`, where there is one, to what the operators need.
void raise_runtime_version(Module& module);

}  // namespace shaper
