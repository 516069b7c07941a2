#pragma once

// The .cfg files of ONE's onecc and one-optimize, given as trimmed lines.

#include <CLI/CLI.hpp>
#include <span>
#include <string>
#include <vector>

namespace shaper::cli {

bool is_onecc_config(std::span<const std::string> lines);

/// The options of `[one-optimize]`, and the level that `[onecc]` includes.
std::vector<CLI::ConfigItem> read_onecc_config(std::span<const std::string> lines,
                                               const CLI::App& app);

}  // namespace shaper::cli
