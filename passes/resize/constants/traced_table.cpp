#include "passes/resize/constants/traced_table.h"

#include "passes/analysis/axes/axis_map.h"
#include "passes/analysis/movement.h"

namespace shaper::resize::tables {
namespace {

using enum OpCode;

/// For each axis of a tensor on the way, which of the operand it becomes.
using Destinations = PerAxis<std::optional<size_t>>;

/// A clamp to the unit interval is how a linear interpolation's weights arrive.
bool repeats_its_input(Operator op) {
  return is_reshape_or_transpose(op) || op.is(BROADCAST_TO) || op.is(CAST) || op.is(DEQUANTIZE) ||
         op.is(RELU_0_TO_1);
}

/// Whether each operand is one column of its result.
bool joins_columns(Operator op) {
  const Dims dims = op.result().dims();
  return op.is(CONCATENATION) && dims.back() == std::ssize(op.node().operands) &&
         std::ranges::all_of(op.operands(), [](Tensor each) { return each.dims().back() == 1; });
}

/// Whether an operator leaves the columns of its first operand as they are.
bool keeps_columns(Operator op) {
  return op.is(RESHAPE) && op.operand(0).rank() > 0 &&
         op.operand(0).dims().back() == op.result().dims().back();
}

/// For a PAD that puts a single column among zeros, where that lies.
std::optional<size_t> padded_column(Operator op) {
  const auto amounts = op.is(PAD) ? op[Role::paddings].numbers() : std::nullopt;
  if (!amounts || op.operand(0).dims().back() != 1 ||
      std::any_of(amounts->begin(), amounts->end() - 2, [](int64_t each) { return each != 0; }))
    return std::nullopt;
  return static_cast<size_t>(amounts->end()[-2]);
}

bool is_zero(const Block& block) { return is_uniform(block.values) && block.values.at(0) == 0; }

Destinations own_axes(Tensor tensor) {
  Destinations destinations;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) destinations.emplace_back(axis);
  return destinations;
}

Destinations before(Operator op, size_t slot, const Destinations& after) {
  const axes::AxisMap map = axes::axis_map(op);
  Destinations destinations;
  for (const axes::Axis& axis : map.operands[slot]) {
    const auto place = axes::find_axis(map, map.results[0], axis);
    destinations.push_back(place ? after[*place] : std::nullopt);
  }
  return destinations;
}

/// Nothing if another column holds something too.
std::optional<Block> lone_column(const Block& block, size_t column) {
  const size_t last = block.counts.size() - 1;
  Block wanted = block.section(last, column, 1);
  for (size_t other = 0; other < block.counts[last] && !is_zero(wanted); ++other) {
    if (other != column && !is_zero(block.section(last, other, 1))) return std::nullopt;
  }
  return wanted;
}

std::optional<TracedTable> stored_table(Operator op, size_t slot, std::optional<size_t> column,
                                        const Destinations& destinations) {
  constexpr int64_t most_elements = int64_t{1} << 22;
  const Tensor constant = op.operand(slot);
  if (!proven(at_most(element_count(constant.shape()), most_elements))) return std::nullopt;
  auto block = block_of(constant);
  if (block && column) block = lone_column(*block, *column);
  if (!block) return std::nullopt;
  TracedTable table{.reader = op, .slot = slot, .block = std::move(*block), .column = column};
  const bool is_fill = is_uniform(table.block.values);
  for (size_t axis = 0; axis < constant.rank(); ++axis) {
    if (table.block.counts[axis] == 1) continue;
    if (!is_fill && table.block.repeats_along(axis)) {
      table.block = table.block.section(axis, 0, 1);
    } else if (destinations[axis]) {
      table.axes.emplace_back(axis, *destinations[axis]);
    } else {
      return std::nullopt;
    }
  }
  return table;
}

std::optional<TracedTable> trace(Operator op, size_t slot, std::optional<size_t> column,
                                 Destinations destinations) {
  constexpr int most_steps = 8;
  for (int step = 0; step <= most_steps; ++step) {
    const Tensor operand = op.operand(slot);
    if (column && (operand.rank() == 0 || operand.dims().back() == 1)) column.reset();
    if (operand.is_plain_constant()) return stored_table(op, slot, column, destinations);
    op = operand.producer();
    slot = 0;
    if (!column ? repeats_its_input(op) : keeps_columns(op)) {
      destinations = before(op, slot, destinations);
    } else if (column && joins_columns(op)) {
      slot = *column;
    } else if (const auto filled = column ? padded_column(op) : std::nullopt; !filled) {
      break;
    } else if (filled != column) {
      return TracedTable{.reader = op, .block = {.values = {0}}};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<TracedTable> trace_table(Operator op, size_t slot, std::optional<size_t> column) {
  return trace(op, slot, column, own_axes(op.operand(slot)));
}

std::vector<TracedTable> trace_terms(Operator op, size_t slot, std::optional<size_t> column) {
  const Operator sum = op.operand(slot).producer();
  const bool is_sum = sum.is(ADD) && sum.activation() == Activation::NONE;
  std::vector<TracedTable> terms;
  for (size_t nth = 0; nth < (is_sum ? 2U : 1U); ++nth) {
    auto term = is_sum ? trace(sum, nth, column, before(sum, nth, own_axes(sum.result())))
                       : trace_table(op, slot, column);
    if (!term) return {};
    if (!is_zero(term->block)) terms.push_back(std::move(*term));
  }
  return terms;
}

}  // namespace shaper::resize::tables
