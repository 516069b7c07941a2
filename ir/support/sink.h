#pragma once

#include <algorithm>
#include <array>

#include "ir/support/source.h"

namespace shaper {

/// Takes the bytes of a file, from the first to the last.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  /// Says how many bytes there will be in all.
  virtual void reserve(uint64_t /*size*/) {}
  virtual void write(Bytes bytes) = 0;
  /// For data that may lie in `source`, and then need not be read.
  virtual void copy(const Source& source, Bytes data) = 0;

  void write_zeros(size_t count) {
    static constexpr std::array<uint8_t, 64> zeros{};
    for (size_t done = 0; done < count; done += zeros.size())
      write(Bytes(zeros).first(std::min(zeros.size(), count - done)));
  }
};

}  // namespace shaper
