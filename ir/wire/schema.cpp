#include "ir/wire/schema.h"

#include <flatbuffers/reflection.h>
#include <formats_bfbs_generated.h>

#include <algorithm>
#include <cstring>

#include "ir/support/bytes.h"

namespace shaper {
namespace {

template <class Items, class Value, class Projection>
auto* find_by(const Items& items, const Value& value, Projection projection) {
  const auto found = std::ranges::find(items, value, projection);
  return found == items.end() ? nullptr : &*found;
}

std::string_view unqualified(const flatbuffers::String* name) {
  return text_of(name).substr(text_of(name).rfind('.') + 1);
}

Field::Number number_of(reflection::BaseType type) {
  using enum Field::Number;
  switch (type) {
    case reflection::Bool: return boolean;
    case reflection::Float: return real;
    case reflection::Byte:
    case reflection::Short:
    case reflection::Int:
    case reflection::Long: return signed_integer;
    default: return unsigned_integer;
  }
}

Field::Kind kind_of(const reflection::Type& type) {
  using enum Field::Kind;
  switch (type.base_type()) {
    case reflection::UType: return tag;
    case reflection::String: return string;
    case reflection::Obj: return table;
    case reflection::Union: return choice;
    case reflection::Vector:
      if (type.element() == reflection::String) return strings;
      return type.element() == reflection::Obj ? tables : scalars;
    default: return scalar;
  }
}

/// flatc's binary schema, unpacked into a form that is quick to walk.
class Schema {
 public:
  Schema() : tables_(source_.objects()->size()), enums_(source_.enums()->size()) {
    for (uint32_t i = 0; i < enums_.size(); ++i) enums_[i] = describe(*source_.enums()->Get(i));
    for (uint32_t i = 0; i < tables_.size(); ++i) {
      tables_[i] = describe(*source_.objects()->Get(i));
      tables_[i].index = i;
    }
  }

  [[nodiscard]] const TableType& table(std::string_view qualified_name) const {
    const auto& objects = *source_.objects();
    // NOLINTNEXTLINE(*-use-ranges): the iterators of FlatBuffers 2.0 make no range.
    const auto found = std::lower_bound(
        objects.begin(), objects.end(), qualified_name,
        [](const auto* object, std::string_view name) { return text_of(object->name()) < name; });
    return tables_.at(static_cast<size_t>(found - objects.begin()));
  }

 private:
  [[nodiscard]] EnumType describe(const reflection::Enum& source) const {
    EnumType type{.name = unqualified(source.name())};
    for (const auto* value : *source.values()) {
      const int32_t table = source.is_union() ? value->union_type()->index() : -1;
      type.members.push_back({.name = text_of(value->name()),
                              .value = value->value(),
                              .table = table < 0 ? nullptr : &tables_[static_cast<size_t>(table)]});
    }
    if (source.is_union()) type.by_table.resize(tables_.size());
    for (const EnumType::Member& member : type.members) {
      if (member.table == nullptr) continue;
      const auto*& first = type.by_table[static_cast<size_t>(member.table - tables_.data())];
      if (first == nullptr) first = &member;
    }
    return type;
  }

  [[nodiscard]] TableType describe(const reflection::Object& source) const {
    TableType type{.name = unqualified(source.name())};
    type.fields.resize(source.fields()->size());
    for (const auto* field : *source.fields()) type.fields[field->id()] = describe(*field);
    return type;
  }

  [[nodiscard]] Field describe(const reflection::Field& source) const {
    const reflection::Type& type = *source.type();
    const auto element = type.base_type() == reflection::Vector ? type.element() : type.base_type();
    Field field{.name = text_of(source.name()),
                .slot = source.offset(),
                .kind = kind_of(type),
                .number = number_of(element),
                .size = static_cast<uint8_t>(flatbuffers::GetTypeSize(element)),
                .default_value = source.default_integer()};
    field.alignment = field.size;
    if (const auto* attributes = source.attributes()) {
      if (const auto* forced = attributes->LookupByKey("force_align")) {
        field.alignment = static_cast<uint8_t>(std::stoi(forced->value()->str()));
      }
    }
    const auto index = static_cast<size_t>(type.index());
    if (element == reflection::Obj) {
      field.table = &tables_[index];
    } else if (type.index() >= 0) {
      field.enumeration = &enums_[index];
    }
    return field;
  }

  /// flatc embeds plain bytes, which need not be aligned for the int64 values in them.
  static std::vector<uint8_t> aligned_source() {
    const Bytes bytes(schema::FormatsBinarySchema::data(), schema::FormatsBinarySchema::size());
    return {bytes.begin(), bytes.end()};
  }

  std::vector<uint8_t> bytes_ = aligned_source();
  const reflection::Schema& source_ = *reflection::GetSchema(bytes_.data());
  std::vector<TableType> tables_;
  std::vector<EnumType> enums_;
};

}  // namespace

const EnumType::Member* EnumType::find(int64_t value) const {
  // Most members are numbered from 0.
  const auto index = static_cast<size_t>(value);
  if (index < members.size() && members[index].value == value) return &members[index];
  const auto found = std::ranges::lower_bound(members, value, {}, &Member::value);
  return found != members.end() && found->value == value ? &*found : nullptr;
}

const EnumType::Member* EnumType::find(std::string_view member_name) const {
  return find_by(members, member_name, &Member::name);
}

const Field* TableType::find(std::string_view field_name) const {
  return find_by(fields, field_name, &Field::name);
}

const TableType& table_type(std::string_view qualified_name) {
  static const Schema schema;
  return schema.table(qualified_name);
}

FormatTables tables_of(Format format) {
  if (format == Format::circle) {
    using namespace schema::circle;
    return {table_type<Model>(), table_type<SubGraph>(), table_type<schema::circle::Tensor>()};
  }
  using namespace schema::tflite;
  return {table_type<Model>(), table_type<SubGraph>(), table_type<schema::tflite::Tensor>()};
}

std::vector<int64_t> items(const flatbuffers::Vector<int64_t>* vector) {
  std::vector<int64_t> result(vector == nullptr ? 0 : vector->size());
  if (!result.empty()) std::memcpy(result.data(), vector->Data(), result.size() * sizeof(int64_t));
  return result;
}

}  // namespace shaper
