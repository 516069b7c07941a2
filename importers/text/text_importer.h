#pragma once

#include <string_view>

#include "ir/module.h"
#include "ir/support/diagnostics.h"

namespace shaper {

bool is_text_model(std::string_view contents);

/// Fills `module` from its source, which is in the form that docs/text-form.md describes.
void import_text(Module& module, const Listener& listener);

}  // namespace shaper
