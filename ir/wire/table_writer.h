#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>

#include "ir/support/bytes.h"
#include "ir/wire/builder.h"
#include "ir/wire/record.h"

namespace shaper {

/// Writes one table of any type. Unlike the generated builders, it lets children be written while
/// the table is open, and it can carry over the fields of another record.
class TableWriter {
 public:
  /// With a `target`, values are translated for that format, and refused if it lacks them.
  TableWriter(Builder& builder, const TableType& type, std::optional<Format> target = {})
      : builder_(builder), type_(type), target_(target) {}

  [[nodiscard]] Builder& builder() const { return builder_; }
  [[nodiscard]] const TableType& type() const { return type_; }

  /// A default value is left out. A float is given as its bits.
  void scalar(Slot slot, int64_t value);
  /// A string, or a vector of scalars. Absent bytes leave the field out.
  void bytes(Slot slot, Bytes bytes);
  void offset(Slot slot, Offset object);
  void tables(Slot slot, std::span<const Offset> objects);
  /// A union's member, which is written already.
  void choice(Slot slot, const TableType& member, Offset object);
  /// A copy of a table or of a union's member.
  void child(Slot slot, Record record);
  /// Copies of tables. Without any, the field is left out.
  void children(Slot slot, std::span<const Record> records);
  void texts(Slot slot, std::span<const std::string_view> texts);
  /// Makes room for a field whose value the caller stores once the buffer is finished.
  void placeholder(Slot slot);
  void omit(std::initializer_list<Slot> slots) {
    uint32_t bits = 0;
    for (const Slot slot : slots) bits |= bit_of(slot);
    decided_ |= bits;
    fields_.present &= ~bits;
  }

  /// Copies, by name, each field of `record` that has not been set or omitted.
  void carry(Record record) {
    const uint32_t left = record.stored_fields(record.type() == &type_ ? ~decided_ : UINT32_MAX);
    if (left != 0) carry(record, left);
  }
  Offset finish() { return builder_.table(type_, fields_); }

 private:
  static uint32_t bit_of(Slot slot) { return 1U << TableType::index_of(slot); }
  void set(Slot slot, int64_t value);
  void carry(Record record, uint32_t fields);
  void copy(const Field& to, Record record, const Field& from);
  void copy_tables(Slot slot, std::span<const Record> records);
  [[nodiscard]] int64_t translated(const EnumType& type, int64_t value) const;
  [[noreturn]] void refuse(std::string_view what) const;

  Builder& builder_;
  const TableType& type_;
  std::optional<Format> target_;
  uint32_t decided_ = 0;  ///< A bit for each field that is set or omitted.
  FieldValues fields_;
};

inline void TableWriter::set(Slot slot, int64_t value) {
  decided_ |= bit_of(slot);
  fields_.present |= bit_of(slot);
  fields_.values[TableType::index_of(slot)] = value;
}

inline void TableWriter::scalar(Slot slot, int64_t value) {
  const Field& field = type_.field(slot);
  if (value == field.default_value) return omit({slot});
  set(slot, field.enumeration == nullptr ? value : translated(*field.enumeration, value));
}

inline void TableWriter::offset(Slot slot, Offset object) {
  if (object == 0) return omit({slot});
  set(slot, object);
}

inline void TableWriter::bytes(Slot slot, Bytes bytes) {
  if (bytes.data() == nullptr) return omit({slot});
  set(slot, builder_.vector(type_.field(slot), bytes));
}

}  // namespace shaper
