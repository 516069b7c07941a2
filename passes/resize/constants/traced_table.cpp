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

Destinations before(Operator op, const Destinations& after) {
  const axes::AxisMap map = axes::axis_map(op);
  Destinations destinations;
  for (const axes::Axis& axis : map.operands[0]) {
    const auto place = axes::find_axis(map, map.results[0], axis);
    destinations.push_back(place ? after[*place] : std::nullopt);
  }
  return destinations;
}

}  // namespace

std::optional<TracedTable> trace_table(Operator op, size_t slot, std::optional<size_t> column) {
  constexpr int most_steps = 8;
  constexpr int64_t most_elements = int64_t{1} << 22;
  Destinations destinations;
  for (size_t axis = 0; axis < op.operand(slot).rank(); ++axis) destinations.emplace_back(axis);
  for (int step = 0; !op.operand(slot).is_plain_constant(); ++step) {
    if (column && op.operand(slot).dims().back() == 1) column.reset();
    op = op.operand(slot).producer();
    if (step == most_steps || !(column ? joins_columns(op) : repeats_its_input(op)))
      return std::nullopt;
    if (!column) destinations = before(op, destinations);
    slot = std::exchange(column, std::nullopt).value_or(0);
  }
  const Tensor constant = op.operand(slot);
  if ((column && constant.dims().back() != 1) ||
      !proven(at_most(element_count(constant.shape()), most_elements)))
    return std::nullopt;
  auto block = block_of(constant);
  if (!block) return std::nullopt;
  TracedTable table{.reader = op, .slot = slot, .block = std::move(*block)};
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

}  // namespace shaper::resize::tables
