#include "compiler/cli/overwrites.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <map>

namespace shaper::cli {
namespace {

/// Where writing to `path` ends up, also through a link to a file that is not there yet.
std::filesystem::path destination(std::filesystem::path path) {
  constexpr int most_links = 40;
  std::error_code ignored;
  for (int links = 0; links < most_links && is_symlink(path, ignored); ++links)
    path = path.parent_path() / read_symlink(path, ignored);
  return weakly_canonical(absolute(path, ignored), ignored);
}

/// Whether writing one replaces the other. Devices and pipes lose nothing.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code ignored;
  if (exists(a, ignored)) return is_regular_file(a, ignored) && equivalent(a, b, ignored);
  const std::filesystem::path place = destination(a);
  return !place.empty() && place == destination(b);
}

/// What goes to an open descriptor follows what is there.
bool is_descriptor(std::string_view path) {
  return path == "-" || path.starts_with("/dev/std") || path.starts_with("/dev/fd/") ||
         path.starts_with("/proc/self/fd/");
}

bool only_looks(const Request& request) {
  const bool looks = request.pipeline.check || request.diff || request.print ||
                     request.extract_files || !request.explained.empty() ||
                     std::ranges::count(request.reports, "-") > 0;
  return looks && !request.pipeline.edits();
}

void require_apart(std::string_view what, const std::string& path,
                   const std::vector<std::string>& others) {
  for (const std::string& other : others) {
    if (is_same_file(path, other))
      throw CLI::ValidationError(fmt::format("the {} {} would overwrite {}", what, path, other));
  }
}

/// Their names differ, so only links can lead one model's output to another's input.
void require_jobs_apart(const std::vector<Job>& jobs) {
  std::map<std::filesystem::path, const Job*> readers;
  for (const Job& job : jobs) readers[destination(job.input)] = &job;
  for (const Job& job : jobs) {
    const auto reader = readers.find(destination(job.output));
    if (reader != readers.end() && reader->second != &job)
      require_apart("output", job.output, {reader->second->input});
  }
}

}  // namespace

void refuse_stray_output(const Request& request, const std::vector<std::string>& files) {
  if (files.size() < 2 || !only_looks(request)) return;
  constexpr std::string_view hints =
      "\n  hint: to look at several models, run it for each: for m in *.tflite; do circle-shaper "
      "--check \"$m\"; done; --check also takes them all with --output_dir"
      "\n  hint: to write the model too, name the output with --output_path";
  if (files.size() > 2)
    throw CLI::ValidationError(fmt::format("there is one input and one output{}", hints));
  std::error_code ignored;
  if (is_descriptor(files[1]) || !std::filesystem::is_regular_file(files[1], ignored)) return;
  throw CLI::ValidationError(fmt::format(
      "this command only looks at {}, but would overwrite {}, which stands where the output does{}",
      files[0], files[1], hints));
}

void refuse_overwrites(const Request& request, const std::vector<std::string>& config_files) {
  std::vector<std::string> taken = config_files;
  if (request.diff) taken.push_back(*request.diff == "-" ? "/dev/stdin" : *request.diff);
  for (const Replacement& replacement : request.pipeline.replace_model)
    taken.push_back(replacement.path);
  for (const Labels& labels : request.pipeline.labels) taken.push_back(labels.path);
  for (const NewSignature& added : request.pipeline.add_signature) taken.push_back(added.part.path);
  for (const auto* parts : {&request.pipeline.prepend, &request.pipeline.append}) {
    for (const Part& part : *parts) taken.push_back(part.path);
  }
  for (const Job& job : request.jobs) {
    if (!job.output.empty() && job.output != "-") require_apart("output", job.output, taken);
  }
  if (request.output_dir) return require_jobs_apart(request.jobs);

  const auto& [input, output] = request.jobs[0];
  taken.push_back(input == "-" ? "/dev/stdin" : input);
  if (!output.empty()) taken.push_back(output == "-" ? "/dev/stdout" : output);
  for (const std::string& report : request.reports) {
    if (report == "-") continue;
    require_apart("report", report, taken);
    if (is_descriptor(report)) continue;
    if (holds_model(report)) {
      throw CLI::ValidationError(
          fmt::format("the report would overwrite the model {}\n"
                      "  hint: --report takes the report's file, or -, as in --report r.json",
                      report));
    }
    taken.push_back(report);
  }
}

}  // namespace shaper::cli
