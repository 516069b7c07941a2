#include "importers/text/fields.h"

#include <flatbuffers/flexbuffers.h>

#include <bit>
#include <set>

#include "ir/formula/dim.h"
#include "ir/operators/operators.h"

namespace shaper::text {
namespace {

using Kind = Token::Kind;

std::string names_of(const auto& items) {
  std::string names;
  for (const auto& item : items) {
    names += fmt::format("{}{}", names.empty() ? "" : ", ", item.name);
  }
  return names.empty() ? "none" : names;
}

Range range_of(const Field& field) {
  if (field.number == Field::Number::boolean) return {.min = 0, .max = 1};
  if (field.size == sizeof(int64_t)) return {};
  const int64_t count = int64_t{1} << (8U * field.size);
  const int64_t least = field.number == Field::Number::signed_integer ? -count / 2 : 0;
  return {.min = least, .max = least + count - 1};
}

void flex_scalar(Tokens& tokens, flexbuffers::Builder& builder) {
  const std::string_view text = tokens.peek().text;
  if (tokens.at(Kind::string)) {
    builder.String(tokens.bytes());
  } else if (text == "true" || text == "false") {
    builder.Bool(tokens.take().is("true"));
  } else if (text.find_first_of(".eE") != std::string_view::npos) {
    builder.Float(static_cast<float>(tokens.real()));
  } else {
    builder.Int(tokens.integer(Range::lowest, Range::highest));
  }
}

}  // namespace

size_t FieldReader::graph_index() {
  if (tokens_.at(Kind::number)) return static_cast<uint32_t>(tokens_.integer(-1, INT32_MAX));
  const Token& token = tokens_.peek();
  const auto found =
      graphs_.find(tokens_.at(Kind::string) ? tokens_.bytes() : std::string(tokens_.take().text));
  if (found == graphs_.end()) tokens_.error(token, "there is no graph " + quote(token.text));
  return found->second;
}

Record FieldReader::record(const TableType& type, const Intercept& intercept) {
  return storage_.record(type, [&](TableWriter& writer) { fields(writer, intercept); });
}

void FieldReader::fields(TableWriter& writer, const Intercept& intercept) {
  const TableType& type = writer.type();
  std::vector<std::string_view> seen;
  tokens_.expect("{");
  tokens_.list("}", [&] {
    const Token& name = tokens_.take(Kind::word, "a field's name");
    if (std::ranges::count(seen, name.text) > 0)
      tokens_.error(name, quote(name.text) + " is given twice");
    seen.push_back(name.text);
    tokens_.expect("=");
    if (intercept && intercept(name)) return;
    const Field* known = type.find(name.text);
    if (known == nullptr || known->kind == Field::Kind::tag) {
      tokens_.error(name, fmt::format("{} has no field {}\n  its fields: {}", type.name,
                                      quote(name.text), names_of(type.fields)));
    }
    field(writer, *known);
  });
}

Offset FieldReader::table(Builder& builder, const TableType& type) {
  TableWriter writer(builder, type);
  fields(writer, {});
  return writer.finish();
}

const EnumType::Member& FieldReader::member(const EnumType& type) {
  const auto* found = type.find(tokens_.peek().text);
  if (found == nullptr) {
    constexpr size_t most_listed = 32;
    tokens_.expected(type.members.size() > most_listed ? fmt::format("a member of {}", type.name)
                                                       : "one of " + names_of(type.members));
  }
  tokens_.take();
  return *found;
}

int64_t FieldReader::scalar(const Field& field) {
  if (field.number == Field::Number::real)
    return std::bit_cast<uint32_t>(static_cast<float>(tokens_.real()));
  if (names_subgraphs(field)) return static_cast<int32_t>(graph_index());
  const bool is_type = field.enumeration != nullptr && field.enumeration->name == "TensorType";
  if (is_type || (field.enumeration != nullptr && tokens_.at(Kind::word)))
    return member(*field.enumeration).value;
  const Range bounds = range_of(field);
  return tokens_.integer(bounds.min, bounds.max);
}

void FieldReader::field(TableWriter& writer, const Field& field) {
  switch (field.kind) {
    case Field::Kind::scalar:
    case Field::Kind::tag: return writer.scalar(field.slot, scalar(field));
    case Field::Kind::string: return writer.bytes(field.slot, bytes_of(tokens_.bytes()));
    case Field::Kind::table:
      return writer.offset(field.slot, table(writer.builder(), *field.table));
    case Field::Kind::choice: {
      if (tokens_.peek().is("NONE")) tokens_.expected("a table's name");
      const TableType& type = *member(*field.enumeration).table;
      return writer.choice(field.slot, type, table(writer.builder(), type));
    }
    case Field::Kind::tables: {
      std::vector<Offset> tables;
      tokens_.expect("[");
      tokens_.list("]", [&] { tables.push_back(table(writer.builder(), *field.table)); });
      return writer.tables(field.slot, tables);
    }
    case Field::Kind::strings: fail<InternalError>("no table of a model has a list of strings");
    case Field::Kind::scalars: break;
  }
  if (field.size == 1 && !tokens_.peek().is("["))
    return writer.bytes(field.slot, bytes_of(tokens_.bytes()));
  std::string bytes;
  tokens_.expect("[");
  tokens_.list("]",
               [&] { bytes += as_text(bytes_of(std::array{scalar(field)}).first(field.size)); });
  writer.bytes(field.slot, bytes_of(bytes));
}

Bytes FieldReader::flexbuffer() {
  flexbuffers::Builder builder;
  std::set<std::string_view> seen;
  tokens_.expect("{");
  builder.Map([&] {
    tokens_.list("}", [&] {
      const Token& name = tokens_.take(Kind::word, "an option's name");
      if (!seen.insert(name.text).second) tokens_.error(name, quote(name.text) + " is given twice");
      builder.Key(std::string(name.text));
      tokens_.expect("=");
      if (!tokens_.accept("[")) return flex_scalar(tokens_, builder);
      builder.Vector([&] { tokens_.list("]", [&] { flex_scalar(tokens_, builder); }); });
    });
  });
  builder.Finish();
  return storage_.keep(Bytes(builder.GetBuffer()));
}

}  // namespace shaper::text
