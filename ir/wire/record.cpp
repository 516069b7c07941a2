#include "ir/wire/record.h"

#include <algorithm>

namespace shaper {

Record Record::child(const Field& field) const {
  if (table_ == nullptr) return {};
  const TableType* type = field.table;
  if (field.kind == Field::Kind::choice) {
    const auto tag = table_->GetField<uint8_t>(static_cast<Slot>(field.slot - sizeof(Slot)), 0);
    if (tag == 0) return {};
    type = field.enumeration->find(tag)->table;
  }
  return {*type, table_->GetPointer<const void*>(field.slot)};
}

std::vector<Record> Record::children(const Field& field) const {
  using Tables = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::Table>>;
  std::vector<Record> records;
  if (const auto* tables = as<flatbuffers::Table>().GetPointer<const Tables*>(field.slot)) {
    records.reserve(tables->size());
    for (const auto* table : *tables) records.emplace_back(*field.table, table);
  }
  return records;
}

std::vector<std::string_view> Record::texts(const Field& field) const {
  using Strings = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;
  std::vector<std::string_view> all;
  if (const auto* strings = as<flatbuffers::Table>().GetPointer<const Strings*>(field.slot)) {
    for (const auto* string : *strings) all.push_back(text_of(string));
  }
  return all;
}

int64_t Record::scalar(std::string_view name, int64_t otherwise) const {
  const Field* field = type_ == nullptr ? nullptr : type_->find(name);
  return field == nullptr ? otherwise : scalar(*field);
}

Record Record::child(std::string_view name) const {
  const Field* field = type_ == nullptr ? nullptr : type_->find(name);
  return field == nullptr ? Record{} : child(*field);
}

std::vector<Record> Record::children(std::string_view name) const {
  const Field* field = type_ == nullptr ? nullptr : type_->find(name);
  return field == nullptr ? std::vector<Record>{} : children(*field);
}

std::string_view Record::text(std::string_view name) const {
  const Field* field = type_ == nullptr ? nullptr : type_->find(name);
  return field == nullptr ? std::string_view{} : as_text(bytes(*field));
}

bool same_contents(Record a, Record b) {
  if (a.address() == b.address()) return true;
  if (a && b && a.type() != b.type()) return false;
  return std::ranges::all_of((a ? a : b).type()->fields, [&](const Field& field) {
    switch (field.kind) {
      case Field::Kind::scalar:
      case Field::Kind::tag: return a.scalar(field) == b.scalar(field);
      case Field::Kind::string:
      case Field::Kind::scalars: return std::ranges::equal(a.bytes(field), b.bytes(field));
      case Field::Kind::strings: return a.texts(field) == b.texts(field);
      case Field::Kind::tables:
        return std::ranges::equal(a.children(field), b.children(field), same_contents);
      default: return same_contents(a.child(field), b.child(field));
    }
  });
}

}  // namespace shaper
