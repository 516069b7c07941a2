#pragma once

// Reading zip archives: a .task file, and the files that are attached to a model. Their data stays
// where it is, since weights must be copied unread.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/support/bytes.h"

namespace shaper {

/// How an archive describes a file. The extra fields are without that of Zip64.
struct ZipRecords {
  Bytes header;  ///< With the name.
  std::string header_extra;
  Bytes entry;  ///< With the name.
  std::string entry_extra;
  Bytes comment;
  uint32_t checksum = 0;
  uint64_t unpacked_size = 0;
  size_t index = 0;  ///< In the directory.
};

struct ZipFile {
  std::string_view name;
  Bytes data;  ///< Perhaps compressed.
  ZipRecords records;

  [[nodiscard]] bool is_compressed() const;
  [[nodiscard]] bool is_encrypted() const;
  /// Refuses a file that is damaged, encrypted, or unpacks to more than 256 MiB.
  [[nodiscard]] std::string contents() const;
};

/// An archive that ends some bytes. Positions count from their start.
struct ZipArchive {
  std::vector<ZipFile> files;  ///< In the order of their data.
  size_t start = 0;
  size_t directory = 0;
  int64_t origin = 0;  ///< Where its offsets count from, which may be before the bytes.
  Bytes end;           ///< The record that ends it, and all that follows.

  /// Null if there is none.
  [[nodiscard]] const ZipFile* find(std::string_view name) const;
  /// Whether its offsets count from before it, and so change when it moves.
  [[nodiscard]] bool is_absolute() const { return origin < static_cast<int64_t>(start); }
};

/// Throws Fault, with just the problem.
ZipArchive read_zip(Bytes bytes);

/// For what follows a model. Nothing if that is no archive, or a damaged one. Refuses Zip64.
std::optional<ZipArchive> read_appended_zip(Bytes bytes);

/// The CRC-32 that zip has. `before` is that of what precedes the bytes.
uint32_t checksum_of(Bytes bytes, uint32_t before = 0);

}  // namespace shaper
