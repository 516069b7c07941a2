#pragma once

#include <functional>
#include <string_view>

#include "ir/module.h"
#include "ir/support/diagnostics.h"

namespace shaper {

/// Prints the form that docs/text-form.md describes, piece by piece. Large data comes last, and
/// without `with_weights` is left out, so that the text cannot be read back.
void export_text(const Module& module, Placeholders placeholders, bool with_weights,
                 const std::function<void(std::string_view)>& write, const Listener& listener);

}  // namespace shaper
