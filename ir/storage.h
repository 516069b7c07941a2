#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <memory_resource>
#include <span>
#include <string_view>

#include "ir/bytes.h"
#include "ir/wire/record.h"
#include "ir/wire/table_writer.h"

namespace shaper {

/// The bytes that a module was read from, mapped if they are a file's.
class Source {
 public:
  /// `-` is standard input.
  static std::unique_ptr<Source> open(const std::string& path);
  explicit Source(std::string contents);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source();

  [[nodiscard]] Bytes bytes() const { return bytes_; }
  /// The open file, if `part` lies in it, so that the kernel can copy it; otherwise -1.
  [[nodiscard]] int file_of(Bytes part) const;
  /// Gives back the memory of the pages read so far. They are read again on demand.
  void release_pages() const;

 private:
  Source() = default;

  std::string contents_;
  int file_ = -1;
  Bytes bytes_;
};

/// Keeps a walk over a source's weights from leaving them resident: the kernel maps up to two
/// megabytes around each page that is read.
class PageBudget {
 public:
  void touch(const Source& source, size_t size) {
    touched_ += std::min(size, mapped_per_read);
    if (touched_ < limit) return;
    source.release_pages();
    touched_ = 0;
  }

 private:
  static constexpr size_t mapped_per_read = size_t{1} << 21U;
  static constexpr size_t limit = size_t{1} << 24U;
  size_t touched_ = 0;
};

/// Keeps alive what a module views outside its source. Nothing moves, or goes before the module.
class Storage {
 public:
  /// Zeroed and aligned for any element type. Never absent, even when empty.
  std::span<uint8_t> allocate(size_t size);
  Bytes keep(Bytes bytes);
  std::string_view keep(std::string_view text) { return as_text(keep(bytes_of(text))); }
  std::span<const int32_t> keep(std::span<const int32_t> numbers);

  /// A table that `fill` describes.
  Record record(const TableType& type, const std::function<void(TableWriter&)>& fill);
  /// A copy of `original`, which may be absent, but for the fields that `change` sets.
  Record edited(const TableType& type, Record original,
                const std::function<void(TableWriter&)>& change);
  /// A table from a generated `Create...` function, which `create` calls with the builder.
  template <class Create>
  Record record(Create create) {
    Builder builder;
    const auto table = create(builder);
    return finish(builder, type_of(table), table.o);
  }

 private:
  template <class Table>
  static const TableType& type_of(flatbuffers::Offset<Table> /*table*/) {
    return table_type<Table>();
  }
  Record finish(Builder& builder, const TableType& type, Offset table);

  std::pmr::monotonic_buffer_resource memory_;
};

}  // namespace shaper
