#pragma once

// All that the libraries need of fmt, whose headers differ between its versions.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>

/// fmt is used header-only, so each unit that called its own `format` would compile the whole
/// formatting engine, which takes seconds. Within the project, `fmt::format` is therefore the one
/// below, which has the engine compiled once. Every other `fmt::` name is the library's.
namespace shaper::fmt {

using namespace ::fmt;

std::string format_erased(string_view text, format_args arguments);

template <class... Arguments>
[[nodiscard]] std::string format(format_string<Arguments...> text, Arguments&&... arguments) {
#if FMT_VERSION >= 100000
  return format_erased(text.get(), make_format_args(arguments...));
#else
  return format_erased(text, make_format_args(arguments...));
#endif
}

}  // namespace shaper::fmt
