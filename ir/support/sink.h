#pragma once

#include <algorithm>
#include <array>

#include "ir/support/platform.h"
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
  /// Has the next bytes go to this position. False for a sink that takes them only in order.
  virtual bool seek(uint64_t /*position*/) { return false; }
  /// For data that may lie in `source`, and then need not be read.
  virtual void copy(const Source& source, Bytes data) { Sink::copy_derived(source, data); }
  /// For data that `source` derives, and that cannot be read where it lies.
  virtual void copy_derived(const Source& source, Bytes data) {
    source.read_in_pieces(data, [this](Bytes piece) {
      write(piece);
      return true;
    });
  }

  /// For a module's data, wherever it lies.
  void append(const Source& source, Bytes data) {
    source.derived().has(data) ? copy_derived(source, data) : copy(source, data);
  }
  void write_zeros(size_t count) {
    static constexpr std::array<uint8_t, 64> zeros{};
    for (size_t done = 0; done < count; done += zeros.size())
      write(Bytes(zeros).first(std::min(zeros.size(), count - done)));
  }
};

/// Collects a file in memory.
class StringSink final : public Sink {
 public:
  void reserve(uint64_t size) override {
    contents.reserve(size);
    prefer_huge_pages(contents.data(), size);
  }
  void write(Bytes bytes) override { contents += as_text(bytes); }

  std::string contents;
};

}  // namespace shaper
