#pragma once

// Loops over stored elements that the compiler turns into vector instructions at -O2, for whatever
// processor it builds: they work on local arrays of a fixed length, which nothing can alias.

#include <array>

#include "ir/support/bytes.h"

namespace shaper::kernels {

inline constexpr size_t block_length = 16;

/// Stores `convert(element, index)` as a float for each element. `convert` must not branch.
template <class From, class Convert>
void convert_to_floats(const uint8_t* from, uint8_t* to, size_t count, Convert convert) {
  size_t at = 0;
  for (; at + block_length <= count; at += block_length) {
    const auto block = load<std::array<From, block_length>>(from + at * sizeof(From));
    std::array<float, block_length> floats{};
    for (size_t i = 0; i < block_length; ++i) floats[i] = convert(block[i], at + i);
    store(to + at * sizeof(float), floats);
  }
  for (; at < count; ++at)
    store<float>(to + at * sizeof(float), convert(load<From>(from + at * sizeof(From)), at));
}

}  // namespace shaper::kernels
