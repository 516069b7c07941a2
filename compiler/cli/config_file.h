#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace CLI {  // NOLINT(*-naming): CLI11's name.
class App;
class Config;
class Option;
}  // namespace CLI

namespace shaper::cli {

/// Reads the config files that docs/command.md describes, for the options of `app`.
std::shared_ptr<CLI::Config> config_reader(const CLI::App& app);

/// By its name in a config file. Null if there is none.
const CLI::Option* find_option(const CLI::App& app, const std::string& name);

/// These throw CLI::ConfigError, and quote the line of this index.
[[noreturn]] void refuse_line(std::span<const std::string> lines, size_t index,
                              std::string_view fault);
[[noreturn]] void refuse_unknown_option(std::span<const std::string> lines, size_t index);

/// An option's name, or `--name=value`, with the hyphens within the name as underscores.
std::string with_underscores(std::string name);

}  // namespace shaper::cli
