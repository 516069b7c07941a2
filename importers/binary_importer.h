#pragma once

#include <optional>

#include "ir/module.h"
#include "ir/support/diagnostics.h"

namespace shaper {

/// The format that a file's identifier names, if any.
std::optional<Format> binary_format(Bytes file);

/// Fills `module` from its source, which is in its format. Weights and names stay views.
void import_binary(Module& module, const Listener& listener);

}  // namespace shaper
