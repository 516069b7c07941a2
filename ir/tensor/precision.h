#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace shaper {

/// The modes of `--quantize`. In the last two, activations are integers too.
enum class Precision : uint8_t { float32, float16, int8, int4, static_int8, static_int16 };

inline constexpr auto precision_names = std::to_array<std::string_view>(
    {"float32", "float16", "int8", "int4", "static-int8", "static-int16"});

constexpr std::string_view name_of(Precision mode) {
  return precision_names[static_cast<size_t>(mode)];
}

constexpr bool needs_ranges(Precision mode) { return mode >= Precision::static_int8; }

}  // namespace shaper
