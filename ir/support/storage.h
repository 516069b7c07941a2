#pragma once

#include <functional>
#include <memory_resource>
#include <span>
#include <string_view>

#include "ir/support/bytes.h"
#include "ir/wire/record.h"
#include "ir/wire/table_writer.h"

namespace shaper {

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
  /// A record as a flatbuffer of its own, with this file identifier.
  Bytes flatbuffer(Record root, const char* identifier);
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
