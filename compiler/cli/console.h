#pragma once

#include <memory>
#include <string_view>

namespace spdlog {
class logger;
}

namespace shaper::cli {

/// Diagnostics, on standard error. May be used from several threads.
class Console {
 public:
  Console(bool verbose, bool mute_warnings);

  void trace(std::string_view message);
  void note(std::string_view message);
  void warn(std::string_view message);
  void error(std::string_view message);

 private:
  std::shared_ptr<spdlog::logger> log_;
  bool mute_warnings_;
};

}  // namespace shaper::cli
