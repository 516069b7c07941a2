#pragma once

// Just enough of the zip format to move an archive that is appended to a model, and to edit a small
// file in it.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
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

/// The CRC-32 that zip has. `before` is that of what precedes the bytes.
uint32_t checksum_of(Bytes bytes, uint32_t before = 0);

/// The bytes with the archive's file of this name edited, and no longer compressed. Nothing if
/// there is no such file that can be read, or `edit` changes nothing.
std::optional<std::vector<uint8_t>> edit_zip_file(
    Bytes bytes, std::string_view name, const std::function<void(std::string& text)>& edit);

}  // namespace shaper
