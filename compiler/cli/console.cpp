#include "compiler/cli/console.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace shaper::cli {

Console::Console(bool verbose, bool mute_warnings)
    : log_(std::make_shared<spdlog::logger>("", std::make_shared<spdlog::sinks::stderr_sink_mt>())),
      mute_warnings_(mute_warnings) {
  log_->set_pattern("%l: %v");
  log_->set_level(verbose ? spdlog::level::trace : spdlog::level::info);
}

void Console::trace(std::string_view message) { log_->trace(message); }

void Console::note(std::string_view message) { log_->info(message); }

void Console::warn(std::string_view message) {
  if (!mute_warnings_) log_->warn(message);
}

void Console::error(std::string_view message) { log_->error(message); }

}  // namespace shaper::cli
