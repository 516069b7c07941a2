#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>

#include "ir/support/bytes.h"
#include "ir/wire/record.h"

namespace shaper {

/// A finished object in a Builder; 0 is none.
using Offset = flatbuffers::uoffset_t;

/// The fields of one table, by their index.
struct FieldValues {
  static constexpr size_t most_fields = 32;

  uint32_t present = 0;  ///< A bit for each.
  /// A scalar, or an Offset. An offset of 0 leaves room for the caller to fill in.
  std::array<int64_t, most_fields> values;
};

/// FlatBuffers' builder, which can also write a whole table or vector in one step. Field by field,
/// with a search for the vtable after each table, export takes twice as long.
class Builder : public flatbuffers::FlatBufferBuilder {
 public:
  Builder() = default;
  /// Costs no memory beyond what is then written.
  explicit Builder(size_t capacity);

  Offset table(const TableType& type, const FieldValues& fields);
  /// A string, or a vector of scalars, as `field` has it. It must not be absent.
  Offset vector(const Field& field, Bytes elements);
  /// A vector of finished objects.
  Offset vector(std::span<const Offset> objects);

 private:
  /// What all tables of one type with the same fields share.
  struct Layout {
    Offset vtable = 0;
    Slot size = sizeof(flatbuffers::soffset_t);
    size_t alignment = sizeof(Offset);
    uint32_t scalars = 0;  ///< A bit for each field that is no offset.
    std::array<Slot, FieldValues::most_fields> places{};
  };

  const Layout& layout_of(const TableType& type, uint32_t present);
  Layout lay_out(const TableType& type, uint32_t present);
  /// Room for a word and `size` bytes behind it, which start at a multiple of `alignment`.
  uint8_t* allocate(size_t size, size_t alignment);

  /// By the index of the type, and the bits of the fields.
  std::unordered_map<uint64_t, Layout> layouts_;
};

}  // namespace shaper
