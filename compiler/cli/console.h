#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "compiler/cli/progress_line.h"

namespace spdlog {
class logger;  // NOLINT(*-naming): spdlog's name.
}

namespace shaper::cli {

/// Results on standard output and diagnostics on standard error. May be used from several threads.
class Console {
 public:
  Console(bool verbose, bool mute_warnings);

  void result(std::string_view text);
  /// For a result that must keep out of the way of what is on standard output.
  void aside(std::string_view text);
  void trace(std::string_view message);
  void warn(std::string_view message);
  void error(std::string_view message);
  /// Shown on a terminal only, and only once the work has taken a while.
  void progress(std::string_view stage, size_t done, size_t total);
  /// Takes the progress off the terminal, and flushes standard output. False if that failed.
  bool finish();

 private:
  [[nodiscard]] std::unique_lock<std::mutex> take_line();

  std::shared_ptr<spdlog::logger> log_;
  bool mute_warnings_;
  bool results_show_;  ///< Whether they go to a terminal too.
  std::mutex mutex_;
  std::optional<ProgressLine> progress_;
};

}  // namespace shaper::cli
