// They follow Python's configparser: values have no quotes, and `:` may stand for `=`.

#include "compiler/cli/onecc_config.h"

#include <algorithm>
#include <cctype>

#include "compiler/cli/config_file.h"
#include "compiler/cli/text.h"

namespace shaper::cli {
namespace {

constexpr std::string_view options_section = "[one-optimize]";
constexpr std::string_view driver_section = "[onecc]";

std::string without_comment(const std::string& line) {
  for (size_t at = 0; at < line.size(); ++at) {
    const bool starts_word = at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t';
    if (starts_word && (line[at] == '#' || line[at] == ';')) return trimmed(line.substr(0, at));
  }
  return line;
}

CLI::ConfigItem item_of(std::string name, std::string value) {
  return {.name = std::move(name), .inputs = {std::move(value)}};
}

/// one-optimize takes any other word as true.
bool turns_flag_on(std::string word) {
  for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return !word.empty() && word != "false" && word != "0" && word != "n";
}

CLI::ConfigItem included_level(const std::string& group) {
  if (group != "O1" && group != "O2") {
    throw CLI::ConfigError("the config file includes the group " + group +
                           "; only O1 and O2 are built in, so copy its options to [one-optimize]");
  }
  return item_of(group, "true");
}

}  // namespace

bool is_onecc_config(std::span<const std::string> lines) {
  return std::ranges::any_of(lines, [](const std::string& line) {
    return line.starts_with(options_section) || line.starts_with(driver_section);
  });
}

std::vector<CLI::ConfigItem> read_onecc_config(std::span<const std::string> lines,
                                               const CLI::App& app) {
  std::vector<CLI::ConfigItem> items;
  std::string section;
  bool has_options = false;
  for (const std::string& whole : lines) {
    const std::string line = without_comment(whole);
    if (line.starts_with('[')) section = line;
    has_options |= section == options_section;
    if (line.empty() || line == section) continue;
    const size_t mark = line.find_first_of("=:");
    const std::string name = with_underscores(trimmed(line.substr(0, mark)));
    const std::string value = trimmed(line.substr(mark + 1));
    if (section == driver_section && name == "include") items.push_back(included_level(value));
    if (section != options_section) continue;
    if (mark == std::string::npos)
      throw CLI::ConfigError("in the config file, " + name + " lacks its value");
    const CLI::Option* option = app.get_option_no_throw("--" + name);
    const bool is_flag = option != nullptr && option->get_expected_min() == 0;
    const std::string truth = turns_flag_on(value) ? "true" : "false";
    items.push_back(item_of(name, is_flag ? truth : value));
  }
  if (!has_options) throw CLI::ConfigError("the config file has no [one-optimize] section");
  return items;
}

}  // namespace shaper::cli
