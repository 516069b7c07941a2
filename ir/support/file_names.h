#pragma once

#include <algorithm>
#include <string_view>

namespace shaper {

/// Whether a path ends in `extension`, which is in lower case, however the path spells it.
inline bool has_extension(std::string_view path, std::string_view extension) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; };
  return path.size() >= extension.size() &&
         std::ranges::equal(path.substr(path.size() - extension.size()), extension, {}, lower);
}

}  // namespace shaper
