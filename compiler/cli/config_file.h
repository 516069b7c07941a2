#pragma once

#include <memory>
#include <string>

namespace CLI {  // NOLINT(*-naming): CLI11's name.
class App;
class Config;
}  // namespace CLI

namespace shaper::cli {

/// Reads the config files that docs/command.md describes, for the options of `app`.
std::shared_ptr<CLI::Config> config_reader(const CLI::App& app);

/// An option's name, or `--name=value`, with the hyphens within the name as underscores.
std::string with_underscores(std::string name);

}  // namespace shaper::cli
