#include "compiler/cli/request.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

#include "circle_shaper/model.h"

namespace shaper::cli {
namespace {

constexpr const char* description =
    "Resolves the shape of every tensor in a Circle or TFLite model.";

constexpr const char* footer = R"(Examples:
  circle-shaper in.circle out.circle
  circle-shaper --input_shapes '[1,224,224,3],[1]' in.tflite out.circle

Options may also be spelled with hyphens. Exit status: 0 done, 1 the model or a file is at fault,
2 the command line is.)";

/// Options are declared as circle2circle spells them, and taken with hyphens too.
std::vector<std::string> with_underscores(int argc, const char* const* argv) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  for (std::string& argument : arguments) {
    if (argument == "--") break;
    if (!argument.starts_with("--")) continue;
    std::replace(argument.begin() + 2, std::ranges::find(argument, '='), '-', '_');
  }
  std::ranges::reverse(arguments);
  return arguments;
}

}  // namespace

std::variant<Request, Status> parse_command_line(int argc, const char* const* argv) {
  Request request;
  CLI::App app(description, "circle-shaper");
  app.footer(footer);
  app.set_version_flag("--version", "circle-shaper " SHAPER_VERSION);
  app.add_option("input", request.input, "A .circle, .tflite or text model")->required();
  app.add_option("output", request.output, "Where to write it");
  app.add_option("--input_shapes", request.input_shapes, "New shapes")->allow_extra_args(false);
  app.add_option("--report", request.reports, "Report")->allow_extra_args(false);
  app.add_flag("--strict", request.strict, "Refuse a model whose parts disagree");
  app.add_flag("--trust_declared", request.trust_declared,
               "Keep stored sizes where the rules find none");
  app.add_flag("--print", request.print, "Print the model as text");
  app.add_flag("-V,--verbose", request.verbose, "Trace each operator");
  app.add_flag("--mute_warnings", request.mute_warnings, "Print no warnings");
  app.add_flag_callback(
      "--list_operators",
      [] {
        std::cout << operator_table();
        throw CLI::Success();
      },
      "Print the operator table");
  app.add_option_function<int>(
         "-O", [&](int level) { request.rewrites.o1 = level == 1; }, "Level")
      ->check(CLI::Range(0, 1));
  app.add_flag("--exp_disable_sep_transposeconv_actfunc",
               request.rewrites.fuse_transpose_conv_activation,
               "Let TRANSPOSE_CONV take over an activation");
  for (const RewriteInfo& rewrite : available_rewrites()) {
    const std::string name(rewrite.name);
    app.add_flag_callback(
        "--" + name, [&request, name] { request.rewrites.names.push_back(name); },
        std::string(rewrite.summary));
  }
  try {
    app.parse(with_underscores(argc, argv));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Status::done : Status::bad_usage;
  }
  return request;
}

}  // namespace shaper::cli
