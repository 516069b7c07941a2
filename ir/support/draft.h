#pragma once

#include <string>
#include <vector>

#include "ir/support/sink.h"

namespace shaper {

/// A file that is not written yet, for a header that states its size or checksum. It only refers
/// to what it copies from a source, which must outlive it.
class Draft final : public Sink {
 public:
  void write(Bytes bytes) override;
  void copy(const Source& source, Bytes data) override;
  void copy_derived(const Source& source, Bytes data) override { refer_to(source, data); }

  [[nodiscard]] uint64_t size() const { return size_; }
  /// The CRC-32, as zip has it.
  [[nodiscard]] uint32_t checksum() const;
  void write_to(Sink& sink) const;

 private:
  struct Piece {
    std::string written;
    const Source* source = nullptr;
    Bytes copied;  ///< Follows what is written.
  };

  void refer_to(const Source& source, Bytes data);

  std::vector<Piece> pieces_{1};
  uint64_t size_ = 0;
};

/// The CRC-32 of some data of a source. It goes on from that of the bytes `before`.
uint32_t checksum_of(const Source& source, Bytes data, uint32_t before = 0);

}  // namespace shaper
