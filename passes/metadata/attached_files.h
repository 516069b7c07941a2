#pragma once

// The files in the zip archive that follows a model, such as its labels.

#include <optional>
#include <string>

#include "ir/module.h"

namespace shaper {

/// Nothing if there is no such file. Refuses one that cannot be read.
std::optional<std::string> read_attached_file(const Module& module, std::string_view name);

/// Adds a file, or replaces that of this name. It is not compressed, as MediaPipe requires.
void attach_file(Module& module, std::string_view name, std::string_view contents);

}  // namespace shaper
