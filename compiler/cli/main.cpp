#include <fmt/core.h>
#include <unistd.h>

#include <iostream>

#include "circle_shaper/model.h"
#include "compiler/cli/console.h"
#include "compiler/cli/request.h"

namespace shaper::cli {
namespace {

Status run(const Request& request) {
  Console console(request.verbose, request.mute_warnings);
  try {
    Settings settings{.strict = request.strict, .trust_declared = request.trust_declared};
    settings.on_warning = [&](std::string_view message) { console.warn(message); };
    if (request.verbose)
      settings.on_trace = [&](std::string_view message) { console.trace(message); };
    Model model = Model::load(request.input, settings);
    for (const std::string& shapes : request.input_shapes) model.set_input_shapes(shapes);
    Rewrites rewrites = request.rewrites;
    rewrites.output_path = request.output;
    std::string fired;
    for (const auto& [name, count] : model.rewrite(rewrites))
      fired += fmt::format("{} {} {}", fired.empty() ? "rewrites:" : ",", name, count);
    if (!fired.empty()) (request.print ? std::cerr : std::cout) << fired << "\n";
    if (request.print)
      model.print([](std::string_view text) { std::cout << text; }, isatty(STDOUT_FILENO) == 0);
    for (const std::string& path : request.reports)
      write_file(path, model.report(ReportKind::json));
    if (!request.output.empty()) model.save(request.output);
    const Summary summary = model.summary();
    (request.print ? std::cerr : std::cout)
        << fmt::format("{} tensors: {} resolved, {} corrected, {} left dynamic\n", summary.tensors,
                       summary.resolved, summary.corrected, summary.dynamic);
    return Status::done;
  } catch (const UsageError& error) {
    console.error(error.what());
    return Status::bad_usage;
  } catch (const Error& error) {
    console.error(error.what());
    return Status::bad_model;
  }
}

}  // namespace
}  // namespace shaper::cli

int main(int argc, char** argv) {
  using namespace shaper::cli;
  const auto parsed = parse_command_line(argc, argv);
  const auto* request = std::get_if<Request>(&parsed);
  return static_cast<int>(request != nullptr ? run(*request) : std::get<Status>(parsed));
}
