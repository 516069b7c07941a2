#include "compiler/cli/console.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <cstdio>

namespace shaper::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto first_progress = 1s;
constexpr auto between_progress = 100ms;
constexpr std::string_view erase_line = "\r\033[K";

void put(std::string_view text, std::FILE* stream) {
  std::fwrite(text.data(), 1, text.size(), stream);
}

}  // namespace

Console::Console(bool verbose, bool mute_warnings)
    : log_(std::make_shared<spdlog::logger>("", std::make_shared<spdlog::sinks::stderr_sink_st>())),
      mute_warnings_(mute_warnings),
      is_terminal_(isatty(STDERR_FILENO) != 0),
      next_progress_(Clock::now() + first_progress) {
  log_->set_pattern("%l: %v");
  log_->set_level(verbose ? spdlog::level::trace : spdlog::level::warn);
}

void Console::clear_progress() {
  if (std::exchange(shows_progress_, false)) put(erase_line, stderr);
}

std::unique_lock<std::mutex> Console::take_line() {
  std::unique_lock lock(mutex_);
  clear_progress();
  return lock;
}

void Console::result(std::string_view text) {
  const auto line = take_line();
  put(text, stdout);
}

void Console::aside(std::string_view text) {
  const auto line = take_line();
  std::fflush(stdout);
  put(text, stderr);
}

void Console::trace(std::string_view message) {
  const auto line = take_line();
  log_->trace(message);
}

void Console::warn(std::string_view message) {
  if (mute_warnings_) return;
  const auto line = take_line();
  log_->warn(message);
}

void Console::error(std::string_view message) {
  const auto line = take_line();
  std::fflush(stdout);
  log_->error(message);
}

void Console::progress(std::string_view stage, size_t done, size_t total) {
  if (!is_terminal_) return;
  const std::scoped_lock lock(mutex_);
  if (Clock::now() < next_progress_) return;
  next_progress_ = Clock::now() + between_progress;
  shows_progress_ = true;
  put(fmt::format("{}{}: {}%", erase_line, stage, 100 * done / std::max<size_t>(total, 1)), stderr);
}

}  // namespace shaper::cli
