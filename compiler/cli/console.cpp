#include "compiler/cli/console.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <cstdio>

namespace shaper::cli {
namespace {

void put(std::string_view text, std::FILE* stream) {
  std::fwrite(text.data(), 1, text.size(), stream);
}

}  // namespace

Console::Console(bool verbose, bool mute_warnings)
    : log_(std::make_shared<spdlog::logger>("", std::make_shared<spdlog::sinks::stderr_sink_st>())),
      mute_warnings_(mute_warnings),
      results_show_(isatty(STDOUT_FILENO) != 0) {
  if (isatty(STDERR_FILENO) != 0) progress_.emplace(mutex_);
  log_->set_pattern("%l: %v");
  log_->set_level(verbose ? spdlog::level::trace : spdlog::level::warn);
}

std::unique_lock<std::mutex> Console::take_line() {
  std::unique_lock lock(mutex_);
  if (progress_) progress_->erase();
  return lock;
}

void Console::result(std::string_view text) {
  const auto line = results_show_ ? take_line() : std::unique_lock(mutex_);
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
  if (!progress_) return;
  const std::scoped_lock lock(mutex_);
  progress_->update(stage, done, total);
}

bool Console::finish() {
  progress_.reset();
  return std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
}

}  // namespace shaper::cli
