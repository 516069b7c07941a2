#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "circle_shaper/model.h"

namespace shaper::cli {

enum class Status : int { done = 0, bad_model = 1, bad_usage = 2, gate_failed = 3 };

/// What the command line asks for.
struct Request {
  std::string input;
  std::string output;

  std::vector<std::string> input_shapes;

  bool strict = false;
  bool trust_declared = false;

  Rewrites rewrites;

  bool print = false;
  std::vector<std::string> reports;

  bool verbose = false;
  bool mute_warnings = false;
};

/// A Status where there is nothing left to do, as after `--help` or a mistake.
std::variant<Request, Status> parse_command_line(int argc, const char* const* argv);

}  // namespace shaper::cli
