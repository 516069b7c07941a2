#include "ir/support/diagnostics.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "ir/support/columns.h"

namespace shaper {
namespace {

/// The length of the character that starts `text`; 0 if it is invalid or would steer a terminal.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (const char c : text.substr(1, length - 1)) {
    const auto byte = static_cast<uint8_t>(c);
    if ((byte & 0xc0U) != 0x80) return 0;
    code = (code << 6U) | (byte & 0x3fU);
  }
  constexpr std::array<uint32_t, 5> least{0, 0, 0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code >= least.at(length) && code <= 0x10ffff && !surrogate && !reorders ? length : 0;
}

}  // namespace

std::string escaped(std::string_view text, char quote) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length == 0) {
      result += text[0] == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    } else {
      if (text[0] == '\\' || text[0] == quote) result += '\\';
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

bool is_plain_text(std::string_view text) {
  while (!text.empty()) {
    const size_t length = text[0] == '\t' ? 1 : printable_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string quote(std::string_view text, char mark) { return mark + escaped(text, mark) + mark; }

std::string quote_shortened(std::string_view name) {
  if (name.size() <= longest_quoted_name) return quote(name);
  constexpr size_t kept = 40;
  return quote(fmt::format("{}...{}", name.substr(0, start_of_character(name, kept)),
                           name.substr(start_of_character(name, name.size() - kept))));
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string spell_bytes(uint64_t bytes) {
  constexpr std::array units{"KiB", "MiB", "GiB"};
  constexpr double step = 1024;
  auto amount = static_cast<double>(bytes);
  if (amount < step) return fmt::format("{} B", bytes);
  size_t unit = 0;
  for (amount /= step; amount >= step && unit + 1 < units.size(); ++unit) amount /= step;
  return fmt::format("{:.1f} {}", amount, units[unit]);
}

}  // namespace shaper
