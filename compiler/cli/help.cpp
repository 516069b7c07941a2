#include "compiler/cli/help.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>

#include "circle_shaper/model.h"
#include "compiler/cli/text.h"

namespace shaper::cli {

namespace {

constexpr std::string_view description =
    "Resizes, optimises, quantises and ports TFLite and Circle models, and infers their shapes.";
constexpr std::string_view usage = "circle-shaper INPUT [OUTPUT] [OPTIONS]";

struct Task {
  std::string_view what;
  std::string_view arguments;
};

constexpr std::array tasks{
    Task{"Look at a model", "model.tflite --report -"},
    Task{"Give it another input size", "model.tflite out.tflite --resize '[1,320,320,3]'"},
    Task{"Make it faster", "model.tflite out.tflite -O2 --target litert"},
    Task{"Make it a quarter of the size", "model.tflite out.tflite --quantize int8"},
    Task{"Run it on the GPU", "model.tflite out.tflite --target gpu"},
    Task{"Fit it on a microcontroller", "model.tflite model.cc --arena_budget 256K --strip"},
    Task{"Give an LLM another context", "chat.litertlm out.litertlm --context 4096"},
    Task{"Add labels, for MediaPipe",
         "model.tflite out.tflite --labels labels.txt --normalize 127.5/127.5"},
    Task{"Add pre- and post-processing",
         "model.tflite out.tflite --prepend camera:mean=0,std=255 --append softmax"},
    Task{"Convert it to Circle", "model.tflite out.circle"},
    Task{"Check its shapes in CI", "model.tflite --check --require_static"},
};

constexpr std::string_view notes =
    R"(The output's extension picks its format: .tflite, .circle, .txt or .cc. Without an output, nothing is written.
A file name of - is standard input or output. Options may be spelled with hyphens too.
To compare two models by value, or to calibrate one, see python -m circle_shaper --help.
Exit status: 0 success; 1 bad model or file; 2 usage error; 3 a requested check failed.)";

/// Text that roff shows as it is, on a line of its own.
std::string roff_line(std::string_view text) { return "\\&" + replaced(text, "-", "\\-") + "\n"; }

/// Such as `--output_dir DIR`.
std::string spelling_of(const CLI::Option& option) {
  const std::string& takes = option.get_option_text();
  return option.get_name(false, true) + (takes.empty() ? "" : " ") + takes;
}

std::string help_line(std::string_view term, std::string_view meaning) {
  constexpr size_t column = 34;
  const std::string gap = term.size() + 4 > column ? "\n" + std::string(column, ' ')
                                                   : std::string(column - 2 - term.size(), ' ');
  return wrapped(fmt::format("  {}{}{}\n", term, gap, meaning), column);
}

/// The groups in the order in which they were declared, but for the general options, which CLI11
/// begins and which go last, before ONE's.
std::vector<std::string> groups_of(const CLI::App& app) {
  std::vector<std::string> groups = app.get_groups();
  std::erase(groups, "");
  std::ranges::stable_sort(groups, {}, [&](const std::string& group) {
    return std::pair(group == group_of_one, group == app.get_help_ptr()->get_group());
  });
  return groups;
}

std::vector<const CLI::Option*> options_in(const CLI::App& app, const std::string& group) {
  return app.get_options([&](const CLI::Option* option) {
    return option->get_group() == group && !option->get_positional();
  });
}

}  // namespace

std::string help_text(const CLI::App& app, bool all) {
  std::string text = fmt::format("{}\nUsage: {}\n\n", description, usage);
  for (const auto& [what, arguments] : tasks)
    text += help_line(what, fmt::format("circle-shaper {}", arguments));
  text += fmt::format("\n{}\n", notes);
  for (const std::string& group : groups_of(app)) {
    if (group == group_of_one && !all) continue;
    text += "\n" + group + ":\n";
    for (const CLI::Option* option : options_in(app, group))
      text += help_line(spelling_of(*option), option->get_description());
  }
  if (!all) return text;
  text += "\nSingle rewrites; =false leaves one out of -O1 or -O2:\n";
  for (const RewriteInfo& rewrite : available_rewrites())
    text += help_line(fmt::format("--{}", rewrite.name), rewrite.summary);
  return text;
}

std::string man_page(const CLI::App& app) {
  std::string text =
      ".TH CIRCLE-SHAPER 1\n.SH NAME\ncircle-shaper \\- compile a Circle or TFLite model\n";
  text += ".SH SYNOPSIS\n" + roff_line(usage);
  text += ".SH DESCRIPTION\n" + roff_line(description) + ".PP\n" + roff_line(notes);
  text += ".SH EXAMPLES\n";
  for (const auto& [what, arguments] : tasks)
    text += ".TP\n" + roff_line(what) + roff_line(fmt::format("circle-shaper {}", arguments));
  for (const std::string& group : groups_of(app)) {
    text += ".SH " + roff_line(group);
    for (const CLI::Option* option : options_in(app, group)) {
      text += ".TP\n.B " + roff_line(spelling_of(*option));
      text += roff_line(option->get_description() + ".");
    }
  }
  return text + ".SH SEE ALSO\n" +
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
