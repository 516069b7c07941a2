#pragma once

// A shell's glob, or one name too many, must not cost the user a file. These throw
// CLI::ValidationError before anything is read or written.

#include <string>
#include <vector>

#include "compiler/cli/request.h"

namespace shaper::cli {

/// For the `files` that stand by position, in a run without --output_dir.
void refuse_stray_output(const Request& request, const std::vector<std::string>& files);

/// Refuses an output or a report that would replace another file of the run, and a report that
/// would replace a model. An output may replace its own input.
void refuse_overwrites(const Request& request, const std::vector<std::string>& config_files);

}  // namespace shaper::cli
