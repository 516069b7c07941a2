#pragma once

// Writing `TFLITE_METADATA`. Each function needs facts, and makes up what else MediaPipe needs.

#include <string>
#include <vector>

#include "ir/handles.h"
#include "passes/metadata/normalization.h"

namespace shaper {

/// For each input that is an image. Returns those.
Tensors state_normalization(Module& module, const Normalization& normalization);

/// For the output that a name or glob gives, or else for the one with as many classes.
void attach_labels(Module& module, std::string_view output, const std::vector<std::string>& labels);

/// Unpacks the attached files that the metadata names.
void store_named_files(Module& module);

/// Gives each input and output an entry with a name.
void name_all_ports(Module& module);

}  // namespace shaper
