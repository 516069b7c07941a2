#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/wire/schema.h"

namespace shaper {

namespace schema {
/// Stands in the operator table where an operator has no option table.
struct NoOptions {};
}  // namespace schema

enum class OpCode : int32_t {  // NOLINT(performance-enum-size): as wide as on the wire.
#define OPERATOR(name, code, ...) name = (code),
#include "ir/operators.def"
#undef OPERATOR
};

/// A row of ir/operators.def.
struct OperatorInfo {
  std::string_view name;
  OpCode code;
  const TableType* options;  ///< Null if it has none.
  std::string_view rule;
  std::optional<size_t> results;
  size_t required_operands;
  bool last_operand_repeats;
  std::vector<std::string_view> operands;
  bool calls_subgraphs = false;
  /// Of the families Unary and Binary, StableHLO's apart.
  bool is_elementwise = false;
  const Field* activation = nullptr;  ///< Its option `fused_activation_function`, if any.

  [[nodiscard]] bool is_circle_only() const { return static_cast<int32_t>(code) < 0; }
  /// LiteRT registers no version 1 of BROADCAST_TO.
  [[nodiscard]] int32_t first_version() const { return code == OpCode::BROADCAST_TO ? 2 : 1; }
  [[nodiscard]] std::string_view operand_name(size_t slot) const;
};

/// In the order of the codes.
std::span<const OperatorInfo> all_operators();
const OperatorInfo* find_operator(int32_t code);
const OperatorInfo* find_operator(std::string_view name);

inline constexpr std::array all_codes{
#define OPERATOR(name, ...) OpCode::name,
#include "ir/operators.def"
#undef OPERATOR
};

/// The index in the table. The codes are consecutive, but for -1.
constexpr size_t row_of(OpCode code) {
  const int64_t distance = static_cast<int64_t>(code) - static_cast<int64_t>(all_codes.front());
  return static_cast<size_t>(code < OpCode{0} ? distance : distance - 1);
}
static_assert(row_of(all_codes.back()) + 1 == all_codes.size());

inline const OperatorInfo& info(OpCode code) {
  static const std::span<const OperatorInfo> table = all_operators();
  return table[row_of(code)];
}

/// The one of an Operator table's two unions that holds such options.
const Field& options_field(const TableType& options);

/// Whether an option is the index of a subgraph, or a list of them.
bool names_subgraphs(const Field& option);

}  // namespace shaper
