#pragma once

#include <string_view>
#include <vector>

#include "ir/bytes.h"
#include "ir/wire/schema.h"

namespace shaper {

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

  /// The generated accessors, for this table's type or one that is laid out alike.
  template <class Table>
  [[nodiscard]] const Table& as() const {
    return *reinterpret_cast<const Table*>(table_ != nullptr ? table_ : empty_table());
  }

  /// Whether the field is stored; for a scalar, with another value than its default.
  [[nodiscard]] bool has(const Field& field) const;
  [[nodiscard]] int64_t scalar(const Field& field) const;
  /// The bytes of a string or of a vector of scalars.
  [[nodiscard]] Bytes bytes(const Field& field) const;
  /// A table or a union's member.
  [[nodiscard]] Record child(const Field& field) const;
  [[nodiscard]] std::vector<Record> children(const Field& field) const;

  /// For a field that this record's type may lack.
  [[nodiscard]] int64_t scalar(std::string_view name, int64_t otherwise = 0) const;
  [[nodiscard]] Record child(std::string_view name) const;

 private:
  static const flatbuffers::Table* empty_table();

  const TableType* type_ = nullptr;
  const flatbuffers::Table* table_ = nullptr;
};

/// Whether two records say the same. An absent one equals one with nothing but defaults.
bool same_contents(Record a, Record b);

}  // namespace shaper
