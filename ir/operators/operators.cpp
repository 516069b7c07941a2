#include "ir/operators/operators.h"

#include <algorithm>
#include <array>

namespace shaper {
namespace {

template <class Options>
constexpr const char* qualified_name() {
  if constexpr (std::is_same_v<Options, schema::NoOptions>) {
    return nullptr;
  } else {
    return Options::GetFullyQualifiedName();
  }
}

struct Row {
  std::string_view name;
  OpCode code;
  const char* options;
  Family family;
  std::string_view family_name;
  Trait traits;
  std::optional<size_t> results;
  size_t required;
  bool repeats;
  std::string_view operands;
  std::span<const Role> roles;
};

constexpr std::nullopt_t any = std::nullopt;
constexpr bool fixed = false;
constexpr bool many = true;

template <Role... listed>
// NOLINTNEXTLINE(modernize-avoid-c-style-cast): the check takes a template argument for a cast.
constexpr std::array<Role, sizeof...(listed)> roles_of{listed...};

constexpr auto rows = [] {
  using enum Role;
  using enum Trait;
  return std::to_array<Row>({
#define OPERATOR(name, code, options, rule, traits, results, required, arity, ...) \
  {#name,                                                                          \
   OpCode::name,                                                                   \
   qualified_name<schema::options>(),                                              \
   Family::rule,                                                                   \
   #rule,                                                                          \
   traits,                                                                         \
   results,                                                                        \
   required,                                                                       \
   arity,                                                                          \
   #__VA_ARGS__,                                                                   \
   roles_of<__VA_ARGS__>},
#include "ir/operators/operators.def"
#undef OPERATOR
  });
}();

constexpr std::string_view separator = ", ";

OperatorInfo info_of(const Row& row) {
  OperatorInfo result{.name = row.name,
                      .code = row.code,
                      .options = row.options == nullptr ? nullptr : &table_type(row.options),
                      .family = row.family,
                      .family_name = row.family_name,
                      .traits = row.traits,
                      .results = row.results,
                      .required_operands = row.required,
                      .last_operand_repeats = row.repeats,
                      .roles = {row.roles.begin(), row.roles.end()}};
  for (size_t slot = row.roles.size(); slot-- > 0;)
    result.slots_from_one.at(static_cast<size_t>(row.roles[slot])) = static_cast<uint8_t>(slot + 1);
  for (size_t start = 0; start < row.operands.size();) {
    const size_t end = std::min(row.operands.find(separator, start), row.operands.size());
    result.operands.push_back(row.operands.substr(start, end - start));
    start = end + separator.size();
  }
  if (result.options == nullptr) return result;
  result.calls_subgraphs = std::ranges::any_of(result.options->fields, names_subgraphs);
  result.activation = result.options->find("fused_activation_function");
  return result;
}

}  // namespace

std::string_view OperatorInfo::operand_name(size_t slot) const {
  return operands.empty() ? "operand" : operands[std::min(slot, operands.size() - 1)];
}

std::span<const OperatorInfo> all_operators() {
  static const std::vector<OperatorInfo> table = [] {
    std::vector<OperatorInfo> described(rows.size());
    std::ranges::transform(rows, described.begin(), info_of);
    return described;
  }();
  return table;
}

const OperatorInfo* find_operator(int32_t code) {
  const auto table = all_operators();
  const size_t row = row_of(OpCode{code});
  return row < table.size() && table[row].code == OpCode{code} ? &table[row] : nullptr;
}

const OperatorInfo* find_operator(std::string_view name) {
  const auto table = all_operators();
  const auto found = std::ranges::find(table, name, &OperatorInfo::name);
  return found == table.end() ? nullptr : &*found;
}

const Field& options_field(const TableType& options) {
  const TableType& type = table_type<schema::Operator>();
  const Field& second = type.field(schema::Operator::VT_BUILTIN_OPTIONS_2);
  return second.enumeration->find(options) != nullptr
             ? second
             : type.field(schema::Operator::VT_BUILTIN_OPTIONS);
}

bool names_subgraphs(const Field& option) {
  return option.name.find("subgraph") != std::string_view::npos ||
         option.name == "called_computations";
}

}  // namespace shaper
