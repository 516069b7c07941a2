// They follow Python's configparser: values have no quotes, and `:` may stand for `=`.

#include "compiler/cli/onecc_config.h"

#include <algorithm>
#include <cctype>
#include <optional>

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

std::string lowercase(std::string word) {
  for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return word;
}

/// one-optimize takes any other word as true.
bool turns_flag_on(const std::string& value) {
  const std::string word = lowercase(value);
  return !word.empty() && word != "false" && word != "0" && word != "n";
}

/// onecc takes only these for a step.
std::optional<bool> turns_step_on(const std::string& value) {
  const std::string word = lowercase(value);
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  return std::nullopt;
}

CLI::ConfigItem included_level(const std::string& group) {
  if (group != "O1" && group != "O2") {
    throw CLI::ConfigError("the config file includes the group " + group +
                           "; only O1 and O2 are built in, so copy its options to [one-optimize]");
  }
  return item_of(group, "true");
}

CLI::ConfigItem option_item(std::span<const std::string> lines, size_t index,
                            const CLI::Option* option, const std::string& name,
                            const std::optional<std::string>& value) {
  if (option == nullptr) refuse_unknown_option(lines, index);
  if (!value) refuse_line(lines, index, "lacks its value");
  if (option->get_expected_min() > 0) return item_of(name, *value);
  if (value->find_first_of("\"'") != std::string::npos)
    refuse_line(lines, index, "has quotes, with which one-optimize would take it as true");
  return item_of(name, turns_flag_on(*value) ? "true" : "false");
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
  for (size_t index = 0; index < lines.size(); ++index) {
    const std::string line = without_comment(lines[index]);
    if (line.starts_with('[')) section = line;
    has_options |= section == options_section;
    if (line.empty() || line == section) continue;
    const size_t mark = line.find_first_of("=:");
    const std::string name = with_underscores(trimmed(line.substr(0, mark)));
    const std::string value = trimmed(line.substr(mark + 1));
    if (section == driver_section && name == "one_optimize") {
      const auto is_on = turns_step_on(value);
      if (!is_on) refuse_line(lines, index, "must say True or False");
      if (*is_on) continue;
      if (app.count("files") + app.count("--input_path") > 0) return {};
      refuse_line(lines, index, "turns the step off, so the file asks for nothing");
    }
    if (section == driver_section && name == "include") items.push_back(included_level(value));
    if (section != options_section) continue;
    const auto given = mark == std::string::npos ? std::nullopt : std::optional(value);
    items.push_back(option_item(lines, index, find_option(app, name), name, given));
  }
  if (!has_options) throw CLI::ConfigError("the config file has no [one-optimize] section");
  return items;
}

}  // namespace shaper::cli
