// A config file may mix TOML with INI, so it is read an entry at a time. toml++ reads the values
// that are strings or arrays of them, and CLI11 reads names, sections and unquoted values.

#include "compiler/cli/config_file.h"

#include <toml++/toml.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <span>
#include <sstream>

#include "compiler/cli/onecc_config.h"
#include "compiler/cli/text.h"

namespace shaper::cli {
namespace {

using Lines = std::span<const std::string>;
using Values = std::vector<std::string>;

/// Options that set the same thing. If the command line has one, the file's other does not count.
constexpr auto rival_options = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"O1", "-O"},
    {"O2", "-O"},
    {"O", "--O1"},
    {"O", "--O2"},
    {"disable_validation", "--strict"},
});

/// Paths and names keep their backslashes, so toml++ sees this noncharacter in their place.
constexpr std::string_view hidden_backslash = "\xef\xb7\x90";

/// False if `node` holds anything but strings.
bool collect_strings(const toml::node& node, Values& values) {
  if (const toml::array* array = node.as_array()) {
    for (const toml::node& item : *array) {
      if (!collect_strings(item, values)) return false;
    }
    return true;
  }
  if (!node.is_string()) return false;
  values.push_back(replaced(node.as_string()->get(), hidden_backslash, "\\"));
  return true;
}

/// Reads `"a"`, `"a", "b"` or `["a", "b"]`, with any comments.
std::optional<Values> parse_strings(const std::string& text) {
  const std::string hidden =
      replaced(replaced(text, "\\", hidden_backslash), std::string(hidden_backslash) + '"', "\\\"");
  try {
    const toml::table table = toml::parse("value = [" + hidden + "\n]");
    Values values;
    if (table.size() == 1 && collect_strings(*table.get("value"), values)) return values;
    return std::nullopt;
  } catch (const toml::parse_error&) {
    return std::nullopt;
  }
}

struct Entry {
  std::string text;  ///< For CLI11.
  size_t lines = 1;
  std::optional<Values> strings;
};

/// The entry that starts with the first of these trimmed lines.
Entry first_entry(Lines lines) {
  const std::string& line = lines[0];
  const size_t equals = line.find('=');
  if (line.empty() || line[0] == '#' || line[0] == ';') return {};
  if (equals == std::string::npos) {
    // CLI11 skips a line as short as `O1`.
    return {.text = std::isalpha(static_cast<unsigned char>(line[0])) != 0 ? line + "  #" : line};
  }
  const std::string name = trimmed(line.substr(0, equals));
  const std::string value = trimmed(line.substr(equals + 1));
  if (value.empty() || value[0] == '#') return {.text = line};
  if (auto strings = parse_strings(value))
    return {.text = name + " = x", .strings = std::move(strings)};

  const bool is_long_string = value.starts_with(R"(""")") || value.starts_with("'''");
  const std::string closer = is_long_string ? value.substr(0, 3) : "]";
  std::string joined = value;
  for (size_t next = 1; (is_long_string || value[0] == '[') && next < lines.size(); ++next) {
    joined += "\n" + lines[next];
    if (lines[next].find(closer) == std::string::npos) continue;
    if (auto strings = parse_strings(joined))
      return {.text = name + " = x", .lines = next + 1, .strings = std::move(strings)};
  }

  const size_t comment = value.find('#');
  const std::string kept = trimmed(value.substr(0, comment));
  for (const char mark : {'"', '\''}) {
    const bool is_open =
        std::ranges::count(kept, mark) % 2 == 1 && kept.find_first_of("\"'") == kept.find(mark);
    if (is_open && value.find(mark, comment) != std::string::npos)
      throw CLI::ConfigError("in the config file, write " + name +
                             " as one string or an array of strings");
  }
  Entry entry{.text = name + " = " + kept};
  while (value[0] == '[' && !entry.text.ends_with(']')) {
    if (entry.lines == lines.size())
      throw CLI::ConfigError("in the config file, the array of " + name + " lacks its ]");
    const std::string& more = lines[entry.lines++];
    entry.text += trimmed(more.substr(0, more.find('#')));
  }
  return entry;
}

std::vector<std::string> trimmed_lines(std::istream& file) {
  std::string text(std::istreambuf_iterator<char>(file), {});
  if (text.find('\0') != std::string::npos)
    throw CLI::ConfigError("the config file is not UTF-8 text");
  std::ranges::replace(text, '\r', '\n');
  std::istringstream stream(text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(trimmed(line));
  return lines;
}

class ConfigReader : public CLI::ConfigTOML {
 public:
  explicit ConfigReader(const CLI::App& app) : app_(app) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& file) const override {
    const std::vector<std::string> lines = trimmed_lines(file);
    std::vector<CLI::ConfigItem> items;
    if (is_onecc_config(lines)) {
      items = read_onecc_config(lines, app_);
      std::erase_if(items, [&](const CLI::ConfigItem& item) { return is_overruled(item.name); });
      return items;
    }
    for (Lines rest = lines; !rest.empty();) {
      const Entry entry = first_entry(rest);
      rest = rest.subspan(entry.lines);
      std::istringstream stream(entry.text);
      for (CLI::ConfigItem& item : CLI::ConfigTOML::from_config(stream)) {
        item.name = with_underscores(item.name);
        if (entry.strings) item.inputs = *entry.strings;
        if (!is_overruled(item.name)) add(std::move(item), items);
      }
    }
    return items;
  }

 private:
  [[nodiscard]] bool is_overruled(std::string_view name) const {
    return std::ranges::any_of(rival_options, [&](const auto& rivals) {
      return rivals.first == name && app_.count(std::string(rivals.second)) > 0;
    });
  }

  /// CLI11 takes only the first item of each name, so the values of a repeated one are joined.
  void add(CLI::ConfigItem item, std::vector<CLI::ConfigItem>& items) const {
    const CLI::Option* option = app_.get_option_no_throw("--" + item.name);
    const bool repeats =
        option != nullptr && option->get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll;
    const auto earlier = std::ranges::find(items, item.name, &CLI::ConfigItem::name);
    if (earlier == items.end() || !item.parents.empty() || (!repeats && earlier + 1 != items.end()))
      return items.push_back(std::move(item));
    earlier->inputs.insert(earlier->inputs.end(), item.inputs.begin(), item.inputs.end());
  }

  const CLI::App& app_;
};

}  // namespace

std::shared_ptr<CLI::Config> config_reader(const CLI::App& app) {
  return std::make_shared<ConfigReader>(app);
}

std::string with_underscores(std::string name) {
  std::replace(std::ranges::find_if(name, [](char c) { return c != '-'; }),
               std::ranges::find(name, '='), '-', '_');
  return name;
}

}  // namespace shaper::cli
