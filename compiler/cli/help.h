#pragma once

#include <string>
#include <string_view>

namespace CLI {  // NOLINT(*-naming): CLI11's name.
class App;
}

namespace shaper::cli {

/// The options that only --help_all lists.
inline constexpr std::string_view group_of_one = "For those who come from ONE's tools";

/// The rewrites, in Markdown.
std::string rewrite_table();
std::string part_table();
/// What --help prints, or with `all`, --help_all. CLI11's own layout differs between its versions.
std::string help_text(const CLI::App& app, bool all);
std::string man_page(const CLI::App& app);
/// For Bash.
std::string completion_script(const CLI::App& app);

}  // namespace shaper::cli
