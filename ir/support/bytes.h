#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace shaper {

/// A view of bytes. One whose `data()` is null is absent, which is not the same as empty.
using Bytes = std::span<const uint8_t>;

/// Reads a little-endian value at any alignment.
template <class T>
T load(const uint8_t* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <class T>
void store(uint8_t* at, T value) {
  std::memcpy(at, &value, sizeof value);
}

template <class Items>
Bytes bytes_of(const Items& items) {
  return {reinterpret_cast<const uint8_t*>(std::data(items)),
          std::size(items) * sizeof(*std::data(items))};
}

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

constexpr size_t round_up(size_t size, size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

}  // namespace shaper
