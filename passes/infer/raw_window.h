#pragma once

#include <cstring>
#include <optional>

#include "ir/graph.h"

namespace shaper {

/// MediaPipe's options are the runtime's own C structs, which start with these fields.
struct RawWindow {
  static constexpr int32_t same = 1;
  static constexpr int32_t valid = 2;
  int32_t padding, stride_w, stride_h, filter_w, filter_h;
};

/// Reads that many leading fields.
inline std::optional<RawWindow> raw_window(Bytes options, size_t fields) {
  if (options.size() < fields * sizeof(int32_t)) return std::nullopt;
  RawWindow window{};
  std::memcpy(&window, options.data(), fields * sizeof(int32_t));
  return window.padding == RawWindow::same || window.padding == RawWindow::valid
             ? std::optional(window)
             : std::nullopt;
}

}  // namespace shaper
