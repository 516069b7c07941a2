#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <vector>

#include "ir/module.h"
#include "ir/operators/dispatch_op.h"
#include "ir/support/diagnostics.h"
#include "ir/support/sink.h"

namespace shaper {

/// The bulk of a file: buffers, custom options, bytecode and the trailer.
///
/// A flatbuffer's offsets only need to point forward, so the tables are built with placeholders,
/// and the data follows them in the file without ever passing through the builder:
///
///     tables | vectors that they point to | data located by offset and size | zeros | trailer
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

  /// A node's custom options. If they locate bytecode, it is taken along, and `lay_out` puts its
  /// new position into them.
  Bytes options_of(const Node& node);

  /// Finishes a table that is to hold `data`, which may be absent.
  Offset finish(TableWriter& table, Slots slots, Bytes data, Place place);
  /// Fills in the placeholders, for data that begins at `start` in the file. False if the
  /// flatbuffer would pass 2 GiB.
  bool lay_out(std::span<uint8_t> tables, uint64_t start);
  [[nodiscard]] uint64_t file_size() const { return end_ + module_.trailer.bytes.size(); }
  /// Writes the rest of the file.
  void write(Sink& file, const Listener& listener) const;

 private:
  struct Payload {
    Bytes data;
    Offset table = 0;  ///< None for bytecode.
    Slot slot = 0;
    Place place = Place::out_of_line;
    size_t alignment = 16;
    std::vector<std::span<uint8_t>> dispatch_options;  ///< Those that locate this bytecode.
    uint64_t position = 0;
  };

  void write_trailer(Sink& file) const;

  const Module& module_;
  bool spill_;
  std::vector<bool> is_metadata_;
  std::vector<Payload> payloads_;
  std::deque<std::vector<uint8_t>> copied_options_;
  std::map<BytecodePlace, Payload> bytecodes_;
  uint64_t start_ = 0;
  uint64_t end_ = 0;  ///< Where the trailer begins.
};

}  // namespace shaper
