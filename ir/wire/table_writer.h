#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>

#include "ir/bytes.h"
#include "ir/wire/record.h"

namespace shaper {

using Builder = flatbuffers::FlatBufferBuilder;
/// A finished object in a Builder; 0 is none.
using Offset = flatbuffers::uoffset_t;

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
  /// Makes room for a field whose value the caller stores once the buffer is finished.
  void placeholder(Slot slot);
  void omit(std::initializer_list<Slot> slots);

  /// Copies, by name, each field of `record` that has not been set or omitted.
  void carry(Record record);
  Offset finish();

 private:
  void copy(const Field& to, Record record, const Field& from);
  [[nodiscard]] int64_t translated(const Field& field, int64_t value) const;
  [[noreturn]] void refuse(std::string_view what) const;

  static constexpr size_t most_fields = 32;

  Builder& builder_;
  const TableType& type_;
  std::optional<Format> target_;
  uint32_t decided_ = 0;  ///< A bit for each field that is set or omitted,
  uint32_t present_ = 0;  ///< and for each that is set.
  std::array<int64_t, most_fields> values_;
};

}  // namespace shaper
