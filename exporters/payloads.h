#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/module.h"
#include "ir/support/diagnostics.h"
#include "ir/support/output_file.h"

namespace shaper {

/// The bulk of a file: buffers, custom options and the trailer.
///
/// A flatbuffer's offsets only need to point forward, so the tables are built with placeholders,
/// and the data follows them in the file without ever passing through the builder:
///
///     tables | vectors that the tables point to | data located by offset and size | trailer
class Payloads {
 public:
  enum class Place : uint8_t { in_flatbuffer, out_of_line };

  /// The three fields by which a table holds data in one place or the other.
  struct Slots {
    Slot data;
    Slot offset;
    Slot size;
  };

  /// With `spill`, everything that may lie out of line does.
  Payloads(const Module& module, bool spill);

  [[nodiscard]] Place place_of(BufferId buffer) const;
  [[nodiscard]] Place place_of(const Node& node) const;

  /// Finishes a table that is to hold `data`, which may be absent.
  Offset finish(TableWriter& table, Slots slots, Bytes data, Place place);
  /// Fills in the placeholders. False if the flatbuffer would pass 2 GiB.
  bool lay_out(std::span<uint8_t> tables);
  void write(Bytes tables, OutputFile& file, const Listener& listener) const;

 private:
  struct Payload {
    Bytes data;
    Offset table;
    Slot slot;
    Place place;
    uint64_t position = 0;
  };

  void write_data(Bytes data, OutputFile& file) const;
  void write_trailer(OutputFile& file) const;

  const Module& module_;
  bool spill_;
  std::vector<bool> is_metadata_;
  std::vector<Payload> payloads_;
  uint64_t end_ = 0;
};

}  // namespace shaper
