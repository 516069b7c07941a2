#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace shaper::cli {

/// `inferring: 40%, 3 s` on standard error, from the first second on. A thread of its own draws it,
/// so that it also shows during a long step that tells nothing of its progress.
class ProgressLine {
 public:
  /// Draws only while it holds `terminal`.
  explicit ProgressLine(std::mutex& terminal);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// These two are for whoever holds the terminal.
  void update(std::string_view stage, size_t done, size_t total);
  void erase();

 private:
  void draw_until(const std::stop_token& stop);

  std::mutex& terminal_;
  std::string stage_;
  size_t percent_ = 0;
  bool is_drawn_ = false;
  std::jthread drawer_;
};

}  // namespace shaper::cli
