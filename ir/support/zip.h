#pragma once

// Just enough of the zip format to move an archive that is appended to a model.

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/support/bytes.h"

namespace shaper {

/// The table of contents of an archive that ends some bytes. Positions count from their start.
struct ZipDirectory {
  size_t first_entry = 0;
  size_t start = 0;
  /// Where offsets of 32 bits are stored.
  std::vector<size_t> offset_fields;
  /// Whether those offsets count from before the archive, and so change when it moves.
  bool is_absolute = false;
};

/// Where the record lies that ends an archive.
std::optional<size_t> find_zip_end(Bytes bytes);

/// Refuses a Zip64 archive, whose offsets lie elsewhere.
std::optional<ZipDirectory> find_zip_directory(Bytes bytes);

}  // namespace shaper
