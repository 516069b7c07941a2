#pragma once

// The generated accessors, and the same schemas as data, so that one routine each verifies, copies,
// prints and parses every table.

#include <formats_generated.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/support/bytes.h"

namespace shaper {

enum class Format : uint8_t { circle, tflite };

constexpr std::string_view name_of(Format format) {
  return format == Format::circle ? "Circle" : "TFLite";
}

constexpr const char* identifier_of(Format format) {
  return format == Format::circle ? "CIR0" : "TFL3";
}

/// A field's place in its table: the generated `VT_` constants.
using Slot = flatbuffers::voffset_t;

struct TableType;

/// An enum, or the tags of a union.
struct EnumType {
  struct Member {
    std::string_view name;
    int64_t value = 0;
    const TableType* table = nullptr;
  };

  std::string_view name;
  std::vector<Member> members;          ///< In the order of their values.
  std::vector<const Member*> by_table;  ///< Of a union, by the index of each table's type.

  /// Each gives null if there is no such member.
  [[nodiscard]] const Member* find(int64_t value) const;
  [[nodiscard]] const Member* find(std::string_view member_name) const;
  [[nodiscard]] const Member* find(const TableType& table) const;
};

struct Field {
  enum class Kind : uint8_t { scalar, tag, string, table, choice, scalars, strings, tables };
  enum class Number : uint8_t { boolean, signed_integer, unsigned_integer, real };

  std::string_view name;
  Slot slot = 0;
  Kind kind = Kind::scalar;
  Number number = Number::unsigned_integer;  ///< Of a scalar, or of a vector's elements.
  uint8_t size = 4;                          ///< Likewise.
  uint8_t alignment = 4;                     ///< Of a vector's first element.
  int64_t default_value = 0;
  const TableType* table = nullptr;
  const EnumType* enumeration = nullptr;

  [[nodiscard]] bool is_inline() const { return kind == Kind::scalar || kind == Kind::tag; }
  /// Reads one scalar of this field's type. A float comes as its bits.
  [[nodiscard]] int64_t read(const uint8_t* at) const;
  void write(uint8_t* at, int64_t value) const;
};

struct TableType {
  std::string_view name;
  uint32_t index = 0;         ///< Among the tables of the schemas.
  std::vector<Field> fields;  ///< In slot order; a union's tag comes just before it.

  static constexpr size_t index_of(Slot slot) { return slot / sizeof(Slot) - 2; }
  [[nodiscard]] const Field& field(Slot slot) const { return fields[index_of(slot)]; }
  [[nodiscard]] const Field* find(std::string_view field_name) const;
};

const TableType& table_type(std::string_view qualified_name);

template <class Table>
const TableType& table_type() {
  static const TableType& type = table_type(Table::GetFullyQualifiedName());
  return type;
}

/// The root table of a format, and those under it that the format lays out its own way.
struct FormatTables {
  const TableType& model;
  const TableType& subgraph;
  const TableType& tensor;
};
FormatTables tables_of(Format format);

/// The elements of a vector that may be absent. Only for elements of at most four bytes: files do
/// not align longer ones.
template <class T>
std::span<const T> items(const flatbuffers::Vector<T>* vector) {
  static_assert(sizeof(T) <= 4);
  return vector == nullptr ? std::span<const T>{} : std::span(vector->data(), vector->size());
}

std::vector<int64_t> items(const flatbuffers::Vector<int64_t>* vector);

/// A string that may be absent, which a null `data()` tells.
inline std::string_view text_of(const flatbuffers::String* string) {
  return string == nullptr ? std::string_view{} : std::string_view(string->c_str(), string->size());
}

inline const EnumType::Member* EnumType::find(const TableType& table) const {
  return table.index < by_table.size() ? by_table[table.index] : nullptr;
}

inline int64_t Field::read(const uint8_t* at) const {
  const bool is_signed = number == Number::signed_integer;
  switch (size) {
    case 1: return is_signed ? int64_t{load<int8_t>(at)} : load<uint8_t>(at);
    case 2: return is_signed ? int64_t{load<int16_t>(at)} : load<uint16_t>(at);
    case 4: return is_signed ? int64_t{load<int32_t>(at)} : load<uint32_t>(at);
    default: return load<int64_t>(at);
  }
}

inline void Field::write(uint8_t* at, int64_t value) const {
  switch (size) {
    case 1: return store(at, static_cast<uint8_t>(value));
    case 2: return store(at, static_cast<uint16_t>(value));
    case 4: return store(at, static_cast<uint32_t>(value));
    default: return store(at, value);
  }
}

}  // namespace shaper
