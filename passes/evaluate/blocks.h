#pragma once

// Loops over stored elements that the compiler turns into vector instructions at -O2, for whatever
// processor it builds: the inner one has a fixed length, and its arrays cannot overlap.

#include "ir/support/bytes.h"

namespace shaper::kernels {

inline constexpr size_t block_length = 32;

/// Stores `convert(element, index)` as a float for each element. `convert` must not branch.
template <class From, class Convert>
[[gnu::flatten, gnu::noinline]] void convert_to_floats(const uint8_t* __restrict from,
                                                       uint8_t* __restrict to, size_t count,
                                                       Convert convert) {
  size_t at = 0;
  for (; at + block_length <= count; at += block_length) {
    for (size_t i = 0; i < block_length; ++i) {
      store<float>(to + (at + i) * sizeof(float),
                   convert(load<From>(from + (at + i) * sizeof(From)), at + i));
    }
  }
  for (; at < count; ++at)
    store<float>(to + at * sizeof(float), convert(load<From>(from + at * sizeof(From)), at));
}

}  // namespace shaper::kernels
