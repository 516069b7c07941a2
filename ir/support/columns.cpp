#include "ir/support/columns.h"

#include <algorithm>
#include <cstdint>

namespace shaper {

size_t start_of_character(std::string_view text, size_t at) {
  constexpr size_t most_continuation_bytes = 3;
  const size_t first = at - std::min(at, most_continuation_bytes);
  while (at > first && (static_cast<uint8_t>(text[at]) & 0xc0U) == 0x80) --at;
  return at;
}

std::vector<std::string> wrap_line(std::string_view line, size_t indent) {
  std::vector<std::string> lines{""};
  for (size_t room = screen_columns; line.size() > room; room = screen_columns - indent) {
    const size_t space = line.rfind(' ', room);
    const bool has_space = space != std::string_view::npos && space > room / 3;
    const size_t end = has_space ? space : start_of_character(line, room);
    lines.back() += line.substr(0, line.find_last_not_of(' ', end - 1) + 1);
    line.remove_prefix(has_space ? end + 1 : end);
    lines.emplace_back(indent, ' ');
  }
  lines.back() += line;
  return lines;
}

}  // namespace shaper
