#include "ir/wire/table_writer.h"

#include <bit>

#include "ir/diagnostics.h"
#include "ir/tensor_type.h"

namespace shaper {
namespace {

uint32_t bit_of(Slot slot) { return 1U << TableType::index_of(slot); }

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

int64_t TableWriter::translated(const Field& field, int64_t value) const {
  if (!target_ || field.enumeration == nullptr || value == 0) return value;
  const EnumType& type = *field.enumeration;
  if (type.name == "TensorType") {
    const TensorType canonical = from_wire(static_cast<TensorType>(value));
    const auto wire = to_wire(canonical, *target_);
    if (!wire) refuse(fmt::format("type {}", name_of(canonical)));
    return static_cast<int64_t>(*wire);
  }
  if (target_ == Format::tflite && is_circle_only(type, value)) refuse(type.find(value)->name);
  return value;
}

void TableWriter::scalar(Slot slot, int64_t value) {
  const Field& field = type_.field(slot);
  omit({slot});
  if (value == field.default_value) return;
  present_ |= bit_of(slot);
  values_[TableType::index_of(slot)] = translated(field, value);
}

void TableWriter::offset(Slot slot, Offset object) {
  omit({slot});
  if (object == 0) return;
  present_ |= bit_of(slot);
  values_[TableType::index_of(slot)] = object;
}

void TableWriter::bytes(Slot slot, Bytes bytes) {
  const Field& field = type_.field(slot);
  if (bytes.data() == nullptr) {
    omit({slot});
  } else if (field.kind == Field::Kind::string) {
    offset(slot, builder_.CreateString(as_text(bytes)).o);
  } else {
    const size_t count = bytes.size() / field.size;
    builder_.ForceVectorAlignment(count, field.size, field.alignment);
    builder_.StartVector(count, field.size);
    builder_.PushBytes(bytes.data(), bytes.size());
    offset(slot, builder_.EndVector(count));
  }
}

void TableWriter::tables(Slot slot, std::span<const Offset> objects) {
  builder_.StartVector(objects.size(), sizeof(Offset));
  for (size_t i = objects.size(); i-- > 0;) {
    builder_.PushElement(flatbuffers::Offset<void>(objects[i]));
  }
  offset(slot, builder_.EndVector(objects.size()));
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

void TableWriter::placeholder(Slot slot) {
  omit({slot});
  present_ |= bit_of(slot);
  values_[TableType::index_of(slot)] = 0;
}

void TableWriter::omit(std::initializer_list<Slot> slots) {
  for (const Slot slot : slots) {
    decided_ |= bit_of(slot);
    present_ &= ~bit_of(slot);
  }
}

void TableWriter::carry(Record record) {
  if (!record) return;
  const bool same_type = record.type() == &type_;
  for (const Field& from : record.type()->fields) {
    if (from.kind == Field::Kind::tag) continue;
    const Field* to = same_type ? &from : type_.find(from.name);
    if ((to != nullptr && (decided_ & bit_of(to->slot)) != 0) || !record.has(from)) continue;
    if (to != nullptr) {
      copy(*to, record, from);
    } else if (from.kind != Field::Kind::tables || !record.children(from).empty()) {
      refuse(fmt::format("field {}.{}", type_.name, from.name));
    }
  }
}

void TableWriter::copy(const Field& to, Record record, const Field& from) {
  switch (from.kind) {
    case Field::Kind::scalar:
    case Field::Kind::tag: return scalar(to.slot, record.scalar(from));
    case Field::Kind::string:
    case Field::Kind::scalars: return bytes(to.slot, record.bytes(from));
    case Field::Kind::table:
    case Field::Kind::choice: return child(to.slot, record.child(from));
    case Field::Kind::tables: break;
  }
  std::vector<Offset> copies;
  for (const Record element : record.children(from)) {
    TableWriter writer(builder_, *to.table, target_);
    writer.carry(element);
    copies.push_back(writer.finish());
  }
  tables(to.slot, copies);
}

Offset TableWriter::finish() {
  const Offset start = builder_.StartTable();
  // Wide fields go first, so that the single bytes need no padding between them.
  for (const bool wide : {true, false}) {
    for (uint32_t rest = present_; rest != 0; rest &= rest - 1) {
      const auto index = static_cast<size_t>(std::countr_zero(rest));
      const Field& field = type_.fields[index];
      const int64_t value = values_[index];
      const size_t width = field.is_inline() ? field.size : sizeof(Offset);
      if (wide != (width > 1)) continue;
      if (!field.is_inline() && value != 0) {
        builder_.AddOffset(field.slot, flatbuffers::Offset<void>(static_cast<Offset>(value)));
      } else if (width == sizeof(uint8_t)) {
        builder_.AddElement(field.slot, static_cast<uint8_t>(value));
      } else if (width == sizeof(uint32_t)) {
        builder_.AddElement(field.slot, static_cast<uint32_t>(value));
      } else {
        builder_.AddElement(field.slot, value);
      }
    }
  }
  return builder_.EndTable(start);
}

}  // namespace shaper
