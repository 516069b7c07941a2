#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/operators/roles.h"
#include "ir/wire/schema.h"

namespace shaper {

namespace schema {
/// Stands in the operator table where an operator has no option table.
struct NoOptions {};
}  // namespace schema

enum class OpCode : int32_t {  // NOLINT(performance-enum-size): as wide as on the wire.
#define OPERATOR(name, code, ...) name = (code),
#include "ir/operators/operators.def"
#undef OPERATOR
};

/// The operators that share one shape rule. `Own` has a rule to itself.
// clang-format off
enum class Family : uint8_t {
  Own, ArgExtreme, Binary, Comparison, ComplexPart, Conversion, Declared, FromFile, Loop,
  NoOperator, Pad, Pool, Random, Reduction, Resize, SameShape, Segments, Selection, Suppression, Unary
};
// clang-format on

/// What passes need to know of an operator. Traits combine with `|`.
enum class Trait : uint16_t {
  none = 0,
  elementwise = 1U << 0U,  ///< Each element of the result depends on one of each operand.
  broadcasts = 1U << 1U,   ///< Its kernel stretches axes of size 1, as NumPy does.
  view = 1U << 2U,         ///< The result holds the input's bytes, in the same order.
  random = 1U << 3U,       ///< Each node keeps a generator of its own.
  stateful = 1U << 4U,     ///< It changes something that outlives the run.
  reads_state = 1U << 5U,  ///< It reads such a thing, and changes nothing.
  opaque = 1U << 6U,       ///< It may do anything, such as write into its operands.
  stablehlo = 1U << 7U,    ///< Few runtimes have a kernel for it.
  fixed_sizes = 1U << 8U,  ///< It was compiled for an accelerator, at its stored sizes.
  moves = 1U << 9U,        ///< Each element of a result is a copy of an operand's, or zero.
  integral = 1U << 10U,    ///< It computes the same in any integer type that holds the numbers.
  batched = 1U << 11U,     ///< It takes more leading axes, though its others have a meaning.
  calls = 1U << 12U,       ///< It hands whole tensors to subgraphs, and not single elements.
};

constexpr Trait operator|(Trait a, Trait b) {
  // NOLINTNEXTLINE(*-enum-cast-*): it is a set of bits.
  return static_cast<Trait>(static_cast<uint16_t>(a) | static_cast<uint16_t>(b));
}

/// A row of ir/operators/operators.def.
struct OperatorInfo {
  std::string_view name;
  OpCode code;
  const TableType* options;  ///< Null if it has none.
  Family family;
  std::string_view family_name;
  Trait traits;
  std::optional<size_t> results;
  size_t required_operands;
  bool last_operand_repeats;
  std::vector<std::string_view> operands;
  std::vector<Role> roles;  ///< The same names.
  /// By Role, one more than the slot of that name; 0 if there is none.
  std::array<uint8_t, role_count> slots_from_one{};
  bool calls_subgraphs = false;
  const Field* activation = nullptr;  ///< Its option `fused_activation_function`, if any.

  [[nodiscard]] bool has(Trait trait) const { return (traits | trait) == traits; }
  /// The slot of the operand of this name; beyond all slots if there is none.
  [[nodiscard]] size_t slot(Role role) const {
    return size_t{slots_from_one[static_cast<size_t>(role)]} - 1;
  }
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
#include "ir/operators/operators.def"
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
