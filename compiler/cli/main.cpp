#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <thread>

#include "compiler/cli/job.h"
#include "compiler/cli/text.h"

namespace shaper::cli {
namespace {

/// A gate that fails on a sound model is a milder fault than a model that cannot be read.
int severity(Status status) {
  return status == Status::gate_failed ? 1 : 2 * static_cast<int>(status);
}

Status run_many(const Request& request, Console& console) {
  std::error_code problem;
  std::filesystem::create_directories(*request.output_dir, problem);
  if (problem) {
    console.error(
        fmt::format("cannot make the folder '{}': {}", *request.output_dir, problem.message()));
    return Status::bad_model;
  }
  const size_t count = request.jobs.size();
  std::vector<Status> statuses(count);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < count; i = next++) {
      console.progress("models", i, count);
      statuses[i] = run_job(request, request.jobs[i], console);
    }
  };
  const size_t wanted =
      request.parallel_jobs > 0 ? request.parallel_jobs : std::thread::hardware_concurrency();
  std::vector<std::jthread> helpers;
  while (helpers.size() + 1 < std::min(wanted, count)) helpers.emplace_back(work);
  work();
  helpers.clear();

  const auto done = static_cast<size_t>(std::ranges::count(statuses, Status::done));
  console.result(
      fmt::format("{}: {} done, {} failed\n", counted(count, "model"), done, count - done));
  return std::ranges::max(statuses, {}, severity);
}

Status run(const Request& request) {
  Console console(request.verbose, request.mute_warnings);
  const Status status =
      request.output_dir ? run_many(request, console) : run_job(request, request.jobs[0], console);
  if (console.finish()) return status;
  console.error("cannot write to standard output");
  return Status::bad_model;
}

}  // namespace
}  // namespace shaper::cli

int main(int argc, char** argv) {  // NOLINT(*-exception-escape): only running out of memory can.
  using namespace shaper::cli;
  // A limit on file size is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  shaper::exit_if_input_is_cut_short(static_cast<int>(Status::bad_model));
  const auto parsed = parse_command_line(argc, argv);
  const auto* request = std::get_if<Request>(&parsed);
  return static_cast<int>(request != nullptr ? run(*request) : std::get<Status>(parsed));
}
