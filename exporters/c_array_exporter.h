#pragma once

#include <functional>
#include <string>

#include "ir/module.h"
#include "ir/support/sink.h"

namespace shaper {

/// Whether a path asks for C++ source: it ends in `.cc` or `.h`.
bool names_c_array(std::string_view path);

/// Writes C++ for TFLite Micro: the bytes that `write_model` gives as an aligned array, their
/// number, and a function that registers the module's operators. The names come from `path`.
void export_c_array(const Module& module, const std::string& path, Sink& file,
                    const std::function<void(Sink&)>& write_model);

}  // namespace shaper
