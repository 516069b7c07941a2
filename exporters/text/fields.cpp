#include "exporters/text/fields.h"

#include <algorithm>
#include <bit>
#include <cctype>

#include "ir/support/diagnostics.h"

namespace shaper::text {
namespace {

std::string spell_scalar(const Field& field, int64_t value) {
  if (field.number == Field::Number::real) {
    return fmt::format("{}", std::bit_cast<float>(static_cast<uint32_t>(value)));
  }
  if (field.number == Field::Number::boolean) return value != 0 ? "true" : "false";
  const auto* member = field.enumeration == nullptr ? nullptr : field.enumeration->find(value);
  return member == nullptr ? std::to_string(value) : std::string(member->name);
}

std::string spell_value(Record record, const Field& field) {
  std::vector<std::string> elements;
  switch (field.kind) {
    case Field::Kind::scalar:
    case Field::Kind::tag: return spell_scalar(field, record.scalar(field));
    case Field::Kind::string: return quote(as_text(record.bytes(field)), '"');
    case Field::Kind::table: return in_braces(spell_fields(record.child(field)));
    case Field::Kind::choice:
      return std::string(record.child(field).type()->name) +
             in_braces(spell_fields(record.child(field)));
    case Field::Kind::strings:
      for (const std::string_view each : record.texts(field)) elements.push_back(quote(each, '"'));
      break;
    case Field::Kind::tables:
      for (const Record child : record.children(field))
        elements.push_back(in_braces(spell_fields(child)));
      break;
    case Field::Kind::scalars: {
      const Bytes bytes = record.bytes(field);
      if (field.size == 1 && field.number != Field::Number::boolean) return spell_bytes(bytes);
      for (size_t at = 0; at < bytes.size(); at += field.size) {
        elements.push_back(spell_scalar(field, field.read(&bytes[at])));
      }
    }
  }
  return fmt::format("[{}]", fmt::join(elements, ","));
}

/// SAME is padding's default, but a reader should not have to know that.
bool is_shown(Record record, const Field& field) {
  if (field.kind == Field::Kind::table) return !spell_fields(record.child(field)).empty();
  return record.has(field) || (field.name == "padding" && field.enumeration != nullptr);
}

}  // namespace

bool is_printable(Bytes bytes) {
  return std::ranges::all_of(bytes, [](uint8_t byte) { return std::isprint(byte) != 0; });
}

std::string hex_digits(Bytes bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text(2 * bytes.size(), '0');
  char* next = text.data();
  for (const uint8_t byte : bytes) {
    *next++ = digits[byte / digits.size()];
    *next++ = digits[byte % digits.size()];
  }
  return text;
}

std::string spell_bytes(Bytes bytes) {
  return is_printable(bytes) ? quote(as_text(bytes), '"') : spell_hex(bytes);
}

std::string spell_hex(Bytes bytes) { return "x\"" + hex_digits(bytes) + '"'; }

bool is_plain_word(std::string_view name) {
  return !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
         std::ranges::all_of(name,
                             [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

std::string spell_name(std::string_view name) {
  const bool is_keyword = name == "graph" || name == "signature";
  return is_plain_word(name) && !is_keyword ? std::string(name) : quote(name, '"');
}

std::vector<std::string> spell_fields(Record record,
                                      std::initializer_list<std::string_view> except) {
  std::vector<std::string> fields;
  if (!record) return fields;
  for (const Field& field : record.type()->fields) {
    if (field.kind == Field::Kind::tag || std::ranges::count(except, field.name) > 0) continue;
    if (is_shown(record, field))
      fields.push_back(fmt::format("{}={}", field.name, spell_value(record, field)));
  }
  return fields;
}

std::string in_braces(const std::vector<std::string>& fields) {
  return fmt::format("{{{}}}", fmt::join(fields, ", "));
}

}  // namespace shaper::text
