#pragma once

// Text on a screen. A byte counts as a column, and no character is wider than it has bytes.

#include <string>
#include <string_view>
#include <vector>

namespace shaper {

inline constexpr size_t screen_columns = 120;

/// `at`, or the nearest offset before it at which a character of UTF-8 starts.
size_t start_of_character(std::string_view text, size_t at);

/// Breaks a line at spaces where there are any. The lines after the first start with `indent`
/// spaces, which must be well under a screen's width.
std::vector<std::string> wrap_line(std::string_view line, size_t indent);

}  // namespace shaper
