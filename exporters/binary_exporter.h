#pragma once

#include "ir/module.h"
#include "ir/support/diagnostics.h"
#include "ir/support/output_file.h"

namespace shaper {

/// Writes the module with the shapes that inference found, or the stored ones where it has not run.
/// Refuses by name what `format` lacks, before writing anything.
void export_binary(const Module& module, Format format, OutputFile& file, const Listener& listener,
                   Placeholders placeholders = Placeholders::keep);

}  // namespace shaper
