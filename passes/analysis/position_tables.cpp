#include "passes/analysis/position_tables.h"

#include <map>

#include "ir/tensor/constants.h"
#include "passes/analysis/lookups.h"

namespace shaper::lm {
namespace {

/// What has been added to the positions, by tensor.
using Offsets = std::map<ValueId, int64_t>;

/// A SELECT between a position and one that counts from the end takes the smaller offset.
std::optional<int64_t> offset_of_result(Operator op, const Offsets& offsets) {
  const bool rescales = op.is(OpCode::MUL) || op.is(OpCode::DIV) || op.is(OpCode::FLOOR_DIV) ||
                        op.is(OpCode::FLOOR_MOD);
  if (!is_index_type(op.result().type()) || rescales) return std::nullopt;
  std::optional<int64_t> least;
  int64_t added = 0;
  for (const Tensor operand : op.operands()) {
    if (const auto found = offsets.find(operand.id()); found != offsets.end()) {
      least = std::min(least.value_or(found->second), found->second);
    } else if (const auto numbers = operand.numbers(); op.is(OpCode::ADD) && numbers) {
      added = numbers->empty() ? 0 : std::clamp<int64_t>(numbers->front(), 0, max_size);
    }
  }
  return least ? std::optional(*least + added) : std::nullopt;
}

/// The size of the axis that a lookup addresses, in the constant that its table is made of.
std::optional<int64_t> stored_rows(const Module& module, const Lookup& lookup) {
  Tensor table = lookup.table;
  while (table.made_by() == OpCode::DEQUANTIZE || table.made_by() == OpCode::SLICE)
    table = table.producer()[Role::input];
  if (!is_constant(module, table.value()) || lookup.axis >= table.rank()) return std::nullopt;
  return table.dims()[lookup.axis].number();
}

}  // namespace

std::vector<PositionTable> find_position_tables(const Module& module, ValueRef positions) {
  std::vector<PositionTable> tables;
  Offsets offsets{{positions.value, 0}};
  for (const NodeId node : module[positions.graph].schedule()) {
    const Operator op(module, {positions.graph, node});
    const Lookup lookup = lookup_of(op);
    if (const auto index = offsets.find(lookup.indices.id()); index != offsets.end()) {
      if (const auto rows = stored_rows(module, lookup))
        tables.push_back({.lookup = op, .rows = *rows, .positions = *rows - index->second});
    } else if (const auto offset = offset_of_result(op, offsets)) {
      offsets[op.result().id()] = *offset;
    }
  }
  return tables;
}

}  // namespace shaper::lm
