// A config file may mix TOML with INI, so it is read an entry at a time. toml++ reads the values
// that are strings or arrays of them, and CLI11 reads names, sections and unquoted values.

#include "compiler/cli/config_file.h"

#include <fmt/format.h>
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
  std::string unquoted;  ///< The whole of a value on one line, if it starts with no quote.
};

/// A `;` starts a comment where it follows a blank, and stands outside quotes.
std::string without_ini_comment(const std::string& line) {
  char quote = 0;
  for (size_t at = 1; at < line.size(); ++at) {
    const char c = line[at];
    if (quote == 0 && c == ';' && (line[at - 1] == ' ' || line[at - 1] == '\t'))
      return trimmed(line.substr(0, at));
    if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else if (c == quote && !(c == '"' && line[at - 1] == '\\')) {
      quote = 0;
    }
  }
  return line;
}

/// The entry that starts with the first of these trimmed lines.
Entry first_entry(Lines lines) {
  const std::string line = without_ini_comment(lines[0]);
  const size_t equals = line.find('=');
  if (line.empty() || line[0] == '#' || line[0] == ';') return {};
  // CLI11 skips a line as short as `O1`.
  if (equals == std::string::npos) return {.text = line + "  #"};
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
  if (kept.find_first_of("\"'`") != 0 && (kept[0] != '[' || kept.ends_with(']')))
    entry.unquoted = kept;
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
  text = replaced(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  std::istringstream stream(text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(trimmed(line));
  return lines;
}

bool repeats(const CLI::Option& option) {
  return option.get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll;
}

/// Whether an unquoted value is one, where CLI11 would split it at its blanks or commas.
bool takes_whole(const CLI::Option& option, const std::string& value) {
  if (value.empty() || option.get_expected_min() == 0) return false;
  if (option.get_option_text() == "SHAPES") return true;
  if (value.starts_with('[')) return false;
  if (repeats(option) && option.get_option_text() == "FILE" &&
      value.find(' ') != std::string::npos && value.find(',') == std::string::npos) {
    throw CLI::ConfigError(fmt::format(
        "in the config file, '{}' may be one file or several: quote it, or write an array", value));
  }
  return !repeats(option);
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
      const size_t index = lines.size() - rest.size();
      const bool is_heading = rest[0].starts_with('[');
      if (is_heading && !items.empty() && !rest[0].starts_with("[default]"))
        refuse_line(lines, index, "starts another section, but all options must be in one");
      const Entry entry = is_heading ? Entry{} : first_entry(rest);
      rest = rest.subspan(entry.lines);
      std::istringstream stream(entry.text);
      for (CLI::ConfigItem& item : CLI::ConfigTOML::from_config(stream)) {
        item.name = with_underscores(item.name);
        const CLI::Option* option = find_option(app_, item.name);
        if (option == nullptr || !item.parents.empty()) refuse_unknown_option(lines, index);
        if (entry.strings) item.inputs = *entry.strings;
        if (takes_whole(*option, entry.unquoted)) item.inputs = {entry.unquoted};
        if (!is_overruled(item.name)) add(*option, std::move(item), items);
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
  static void add(const CLI::Option& option, CLI::ConfigItem item,
                  std::vector<CLI::ConfigItem>& items) {
    const auto earlier = std::ranges::find(items, item.name, &CLI::ConfigItem::name);
    if (earlier == items.end() || (!repeats(option) && earlier + 1 != items.end()))
      return items.push_back(std::move(item));
    earlier->inputs.insert(earlier->inputs.end(), item.inputs.begin(), item.inputs.end());
  }

  const CLI::App& app_;
};

}  // namespace

std::shared_ptr<CLI::Config> config_reader(const CLI::App& app) {
  return std::make_shared<ConfigReader>(app);
}

const CLI::Option* find_option(const CLI::App& app, const std::string& name) {
  return app.get_option_no_throw((name.size() == 1 ? "-" : "--") + name);
}

void refuse_line(std::span<const std::string> lines, size_t index, std::string_view fault) {
  throw CLI::ConfigError(
      fmt::format("line {} of the config file, '{}', {}", index + 1, lines[index], fault));
}

void refuse_unknown_option(std::span<const std::string> lines, size_t index) {
  refuse_line(lines, index, "names no option; write name = value, and start a comment with #");
}

std::string with_underscores(std::string name) {
  std::replace(std::ranges::find_if(name, [](char c) { return c != '-'; }),
               std::ranges::find(name, '='), '-', '_');
  return name;
}

}  // namespace shaper::cli
