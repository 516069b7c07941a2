#include "compiler/cli/progress_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <utility>

namespace shaper::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto first_drawing = 1s;
constexpr auto between_drawings = 100ms;
constexpr const char* erase_line = "\r\033[K";

}  // namespace

ProgressLine::ProgressLine(std::mutex& terminal)
    : terminal_(terminal), drawer_([this](const std::stop_token& stop) { draw_until(stop); }) {}

ProgressLine::~ProgressLine() {
  drawer_ = {};
  erase();
}

void ProgressLine::update(std::string_view stage, size_t done, size_t total) {
  stage_ = stage;
  percent_ = 100 * done / std::max<size_t>(total, 1);
}

void ProgressLine::erase() {
  if (std::exchange(is_drawn_, false)) std::fputs(erase_line, stderr);
}

void ProgressLine::draw_until(const std::stop_token& stop) {
  // Signals are for the thread that holds them back while it renames the output.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);

  const auto start = std::chrono::steady_clock::now();
  std::condition_variable_any timer;
  std::unique_lock lock(terminal_);
  for (std::chrono::milliseconds pause = first_drawing;
       !timer.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });
       pause = between_drawings) {
    if (stage_.empty()) continue;
    const auto seconds = (std::chrono::steady_clock::now() - start) / 1s;
    std::fputs(fmt::format("{}{}: {}%, {} s", erase_line, stage_, percent_, seconds).c_str(),
               stderr);
    is_drawn_ = true;
  }
}

}  // namespace shaper::cli
