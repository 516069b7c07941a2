#pragma once

#include <memory>

#include "ir/module.h"
#include "ir/support/diagnostics.h"

namespace shaper {

/// Reads a Circle, TFLite or text model, whichever `source` holds, and validates it.
std::unique_ptr<Module> import_model(std::unique_ptr<Source> source, const Listener& listener);

}  // namespace shaper
