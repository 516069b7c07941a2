#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <string_view>

namespace spdlog {
class logger;  // NOLINT(*-naming): spdlog's name.
}

namespace shaper::cli {

/// Results on standard output and diagnostics on standard error. May be used from several threads.
class Console {
 public:
  Console(bool verbose, bool mute_warnings);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { clear_progress(); }

  void result(std::string_view text);
  /// For a result that must keep out of the way of what is on standard output.
  void aside(std::string_view text);
  void trace(std::string_view message);
  void warn(std::string_view message);
  void error(std::string_view message);
  /// Shown on a terminal only, and only once the work has taken a while.
  void progress(std::string_view stage, size_t done, size_t total);

 private:
  [[nodiscard]] std::unique_lock<std::mutex> take_line();
  void clear_progress();

  std::shared_ptr<spdlog::logger> log_;
  bool mute_warnings_;
  bool is_terminal_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point next_progress_;
  bool shows_progress_ = false;
};

}  // namespace shaper::cli
