#include "compiler/cli/help.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "circle_shaper/model.h"
#include "compiler/cli/text.h"

namespace shaper::cli {

namespace {

/// Text that roff shows as it is, on a line of its own.
std::string roff_line(std::string_view text) { return "\\&" + replaced(text, "-", "\\-") + "\n"; }

/// Such as `--output_dir DIR`.
std::string spelling_of(const CLI::Option& option) {
  const std::string& takes = option.get_option_text();
  return option.get_name(option.get_positional(), true) + (takes.empty() ? "" : " ") + takes;
}

std::string help_line(const CLI::Option& option) {
  constexpr size_t width = help_column - 2;
  std::string spelling = spelling_of(option);
  if (spelling.size() >= width) spelling += "\n" + std::string(help_column, ' ');
  return fmt::format("  {:{}}{}\n", spelling, width, option.get_description());
}

}  // namespace

std::string help_text(const CLI::App& app) {
  std::string text = fmt::format("{}\nUsage: circle-shaper [OPTIONS] [files...]\n\nPositionals:\n",
                                 help_description);
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_positional()) text += help_line(*option);
  }
  for (const std::string& group : app.get_groups()) {
    if (group.empty()) continue;
    text += "\n" + group + ":\n";
    for (const CLI::Option* option : app.get_options()) {
      if (option->get_group() == group && !option->get_positional()) text += help_line(*option);
    }
  }
  return fmt::format("{}\n{}\n", text, help_footer);
}

std::string man_page(const CLI::App& app) {
  std::string text =
      ".TH CIRCLE-SHAPER 1\n.SH NAME\ncircle-shaper \\- compile a Circle or TFLite model\n";
  text += ".SH SYNOPSIS\n" + roff_line("circle-shaper [OPTIONS] INPUT [OUTPUT]");
  text += ".SH DESCRIPTION\n" + roff_line(help_description);
  for (const std::string& group : app.get_groups()) {
    if (group.empty()) continue;
    text += ".SH " + roff_line(group);
    for (const CLI::Option* option : app.get_options()) {
      if (option->get_group() != group || option->get_positional()) continue;
      text += ".TP\n.B " + roff_line(spelling_of(*option));
      text += roff_line(option->get_description() + ".");
    }
  }
  text += ".SH NOTES\n.nf\n" + roff_line(help_footer) + ".fi\n.SH SEE ALSO\n";
  return text +
         roff_line("The manual in share/doc/circle-shaper/docs under the installation's prefix.");
}

std::string completion_script(const CLI::App& app) {
  std::string flags;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) flags += "    --" + name + "\n";
  }
  return fmt::format(R"sh(# Bash completion, from circle-shaper --print_completion.
_circle_shaper() {{
  local word=${{COMP_WORDS[COMP_CWORD]}}
  [[ $word == -* ]] || return 0
  mapfile -t COMPREPLY < <(compgen -W "-O1 -O2
{}  " -- "$word")
}}
complete -o default -F _circle_shaper circle-shaper
)sh",
                     flags);
}

std::string rewrite_table() {
  std::string text =
      "# Rewrite flags\n\n`circle-shaper --list_rewrites` prints this page.\n\n"
      "| Flag | Levels | Effect |\n|---|---|---|\n";
  std::vector<RewriteInfo> rewrites = available_rewrites();
  std::ranges::sort(rewrites, {}, &RewriteInfo::name);
  for (const auto& [name, summary, in_o1, in_o2] : rewrites) {
    text += fmt::format("| `--{}` | {}{}{} | {} |\n", name, in_o1 ? "1" : "",
                        in_o1 && in_o2 ? ", " : "", in_o2 ? "2" : "", summary);
  }
  return text;
}

std::string part_table() {
  std::string text = "| Part | Parameters | Effect |\n|---|---|---|\n";
  for (const auto& [name, model] : shipped_parts()) {
    const auto between = [&model](std::string_view start, char end) {
      const size_t at = model.find(start);
      if (at == std::string_view::npos) return std::string_view{};
      const std::string_view rest = model.substr(at + start.size());
      return rest.substr(0, rest.find(end));
    };
    text += fmt::format("| {} | {} | {} |\n", name, between("metadata parameters = \"", '"'),
                        between("# ", '\n'));
  }
  return text;
}

}  // namespace shaper::cli
