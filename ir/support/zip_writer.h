#pragma once

#include <map>

#include "ir/support/draft.h"
#include "ir/support/zip.h"

namespace shaper {

struct ZipContents {
  uint32_t checksum;
  uint64_t unpacked_size;
  uint64_t size;
};

/// Writes an archive behind what a draft holds. Files keep their records, with new sizes, offsets
/// and checksums.
class ZipWriter {
 public:
  /// Offsets count from `origin`, a position in the draft or before it.
  ZipWriter(Draft& draft, int64_t origin) : draft_(draft), origin_(origin) {}

  /// The caller adds the data to the draft next, where it starts at a multiple of `alignment`.
  void begin_file(const ZipRecords& old, const ZipContents& contents, size_t alignment = 1);
  /// A new file, which is not compressed. `index` is its place in the directory.
  void add_file(std::string_view name, Bytes data, size_t index);
  /// `old_end` is as ZipArchive::end, or empty.
  void finish(Bytes old_end);

 private:
  [[nodiscard]] uint64_t offset() const { return draft_.size() - static_cast<uint64_t>(origin_); }

  Draft& draft_;
  int64_t origin_;
  std::map<size_t, std::string> entries_;
};

}  // namespace shaper
