#pragma once

#include <array>
#include <bit>
#include <string_view>
#include <vector>

#include "ir/support/bytes.h"
#include "ir/wire/schema.h"

namespace shaper {

/// Visits the index of each bit that is set.
template <class Visit>
void for_each_bit(uint32_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(static_cast<size_t>(std::countr_zero(bits)));
}

/// A view of a verified table, with its type. An absent record reads as all defaults.
class Record {
 public:
  Record() = default;
  Record(const TableType& type, const void* table)
      : type_(table == nullptr ? nullptr : &type),
        table_(static_cast<const flatbuffers::Table*>(table)) {}

  explicit operator bool() const { return table_ != nullptr; }
  [[nodiscard]] const TableType* type() const { return type_; }
  [[nodiscard]] const uint8_t* address() const { return reinterpret_cast<const uint8_t*>(table_); }

  template <class Table>
  [[nodiscard]] bool is() const {
    return type_ == &table_type<Table>();
  }
  /// The generated accessors, for this table's type or one that is laid out alike.
  template <class Table>
  [[nodiscard]] const Table& as() const {
    return *reinterpret_cast<const Table*>(table_ != nullptr ? table_ : empty_table());
  }

  /// A bit for each of the fields `among` these that takes up room in the table.
  [[nodiscard]] uint32_t stored_fields(uint32_t among) const;
  /// Whether the field is stored; for a scalar, with another value than its default.
  [[nodiscard]] bool has(const Field& field) const;
  [[nodiscard]] int64_t scalar(const Field& field) const;
  /// The bytes of a string or of a vector of scalars.
  [[nodiscard]] Bytes bytes(const Field& field) const;
  /// A table or a union's member.
  [[nodiscard]] Record child(const Field& field) const;
  [[nodiscard]] Record child(Slot slot) const {
    return *this && table_->CheckField(slot) ? child(type_->field(slot)) : Record{};
  }
  [[nodiscard]] std::vector<Record> children(const Field& field) const;
  [[nodiscard]] std::vector<std::string_view> texts(const Field& field) const;

  /// For a field that this record's type may lack.
  [[nodiscard]] int64_t scalar(std::string_view name, int64_t otherwise = 0) const;
  [[nodiscard]] Record child(std::string_view name) const;
  [[nodiscard]] std::vector<Record> children(std::string_view name) const;
  [[nodiscard]] std::string_view text(std::string_view name) const;

 private:
  static const flatbuffers::Table* empty_table();

  const TableType* type_ = nullptr;
  const flatbuffers::Table* table_ = nullptr;
};

/// Whether two records say the same. An absent one equals one with nothing but defaults.
bool same_contents(Record a, Record b);

inline const flatbuffers::Table* Record::empty_table() {
  // A vtable of no fields, and a table that points back to it.
  alignas(4) static constexpr std::array<uint8_t, 8> bytes{4, 0, 4, 0, 4, 0, 0, 0};
  return reinterpret_cast<const flatbuffers::Table*>(&bytes[4]);
}

inline uint32_t Record::stored_fields(uint32_t among) const {
  const uint8_t* vtable = as<flatbuffers::Table>().GetVTable();
  const size_t count = TableType::index_of(load<Slot>(vtable));
  uint32_t stored = 0;
  for_each_bit(count < 32 ? among & ((1U << count) - 1) : among, [&](size_t index) {
    if (load<Slot>(vtable + (index + 2) * sizeof(Slot)) != 0) stored |= 1U << index;
  });
  return stored;
}

inline bool Record::has(const Field& field) const {
  if (table_ == nullptr || !table_->CheckField(field.slot)) return false;
  if (field.kind == Field::Kind::choice) return static_cast<bool>(child(field));
  return !field.is_inline() || scalar(field) != field.default_value;
}

inline int64_t Record::scalar(const Field& field) const {
  const uint8_t* at = as<flatbuffers::Table>().GetAddressOf(field.slot);
  return at == nullptr ? field.default_value : field.read(at);
}

inline Bytes Record::bytes(const Field& field) const {
  using Vector = flatbuffers::Vector<uint8_t>;
  const auto* vector = as<flatbuffers::Table>().GetPointer<const Vector*>(field.slot);
  if (vector == nullptr) return {};
  const size_t size = field.kind == Field::Kind::string ? 1 : field.size;
  return {vector->Data(), vector->size() * size};
}

}  // namespace shaper
