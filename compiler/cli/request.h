#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "circle_shaper/model.h"

namespace shaper::cli {

enum class Status : uint8_t { done = 0, bad_model = 1, bad_usage = 2, gate_failed = 3 };

/// One model to compile. Without an output, nothing is written.
struct Job {
  std::string input;
  std::string output;
};

/// What the command line asks for.
struct Request {
  std::vector<Job> jobs;
  std::optional<std::string> output_dir;
  unsigned parallel_jobs = 0;  ///< 0 for one a core.

  bool strict = false;
  bool trust_declared = false;

  Pipeline pipeline;

  bool print = false;
  std::vector<std::string> reports;
  bool full_report = false;
  std::vector<std::string> explained;
  std::optional<std::string> extract_files;

  std::optional<std::string> diff;
  bool require_static = false;
  bool require_target = false;

  bool verbose = false;
  bool mute_warnings = false;
};

/// A Status where there is nothing left to do, as after `--help` or a mistake.
std::variant<Request, Status> parse_command_line(int argc, const char* const* argv);

}  // namespace shaper::cli
