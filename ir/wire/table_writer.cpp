#include "ir/wire/table_writer.h"

#include "ir/support/diagnostics.h"
#include "ir/tensor/tensor_type.h"

namespace shaper {
namespace {

Slot tag_of(Slot choice) { return static_cast<Slot>(choice - sizeof(Slot)); }

bool is_circle_only(const EnumType& type, int64_t value) {
  using Weights = schema::FullyConnectedOptionsWeightsFormat;
  if (type.name == "BuiltinOptions") {
    return value >= static_cast<int64_t>(schema::BuiltinOptions::AttentionOptions);
  }
  return type.name == "FullyConnectedOptionsWeightsFormat" &&
         value == static_cast<int64_t>(Weights::SHUFFLED16x1FLOAT32);
}

}  // namespace

void TableWriter::refuse(std::string_view what) const {
  fail("{} has no {}", name_of(target_.value_or(Format::circle)), what);
}

int64_t TableWriter::translated(const EnumType& type, int64_t value) const {
  if (!target_ || value == 0) return value;
  if (type.name == "TensorType") {
    const TensorType canonical = from_wire(static_cast<TensorType>(value));
    const auto wire = to_wire(canonical, *target_);
    if (!wire) refuse(fmt::format("type {}", name_of(canonical)));
    return static_cast<int64_t>(*wire);
  }
  if (target_ == Format::tflite && is_circle_only(type, value)) refuse(type.find(value)->name);
  return value;
}

void TableWriter::tables(Slot slot, std::span<const Offset> objects) {
  offset(slot, builder_.vector(objects));
}

void TableWriter::choice(Slot slot, const TableType& member, Offset object) {
  const auto* tag = type_.field(slot).enumeration->find(member);
  if (tag == nullptr) refuse(member.name);
  scalar(tag_of(slot), tag->value);
  offset(slot, object);
}

void TableWriter::child(Slot slot, Record record) {
  if (!record) return omit({slot});
  const Field& field = type_.field(slot);
  const bool is_choice = field.kind == Field::Kind::choice;
  TableWriter writer(builder_, is_choice ? *record.type() : *field.table, target_);
  writer.carry(record);
  if (is_choice) return choice(slot, *record.type(), writer.finish());
  offset(slot, writer.finish());
}

void TableWriter::children(Slot slot, std::span<const Record> records) {
  records.empty() ? omit({slot}) : copy_tables(slot, records);
}

void TableWriter::texts(Slot slot, std::span<const std::string_view> texts) {
  std::vector<Offset> strings;
  for (const std::string_view text : texts)
    strings.push_back(builder_.CreateString(text.data(), text.size()).o);
  tables(slot, strings);
}

void TableWriter::placeholder(Slot slot) { set(slot, 0); }

void TableWriter::carry(Record record, uint32_t fields) {
  const bool same_type = record.type() == &type_;
  for_each_bit(fields, [&](size_t index) {
    const Field& from = record.type()->fields[index];
    if (from.kind == Field::Kind::tag) return;
    const Field* to = same_type ? &from : type_.find(from.name);
    if ((to != nullptr && (decided_ & bit_of(to->slot)) != 0) || !record.has(from)) return;
    if (to != nullptr) {
      copy(*to, record, from);
    } else if (from.kind != Field::Kind::tables || !record.children(from).empty()) {
      refuse(fmt::format("field {}.{}", type_.name, from.name));
    }
  });
}

void TableWriter::copy(const Field& to, Record record, const Field& from) {
  switch (from.kind) {
    case Field::Kind::scalar:
    case Field::Kind::tag: return scalar(to.slot, record.scalar(from));
    case Field::Kind::string:
    case Field::Kind::scalars: return bytes(to.slot, record.bytes(from));
    case Field::Kind::table:
    case Field::Kind::choice: return child(to.slot, record.child(from));
    case Field::Kind::strings: return texts(to.slot, record.texts(from));
    case Field::Kind::tables: return copy_tables(to.slot, record.children(from));
  }
}

void TableWriter::copy_tables(Slot slot, std::span<const Record> records) {
  std::vector<Offset> copies;
  for (const Record element : records) {
    TableWriter writer(builder_, *type_.field(slot).table, target_);
    writer.carry(element);
    copies.push_back(writer.finish());
  }
  tables(slot, copies);
}

}  // namespace shaper
