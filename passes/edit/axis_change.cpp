#include "passes/edit/axis_change.h"

#include "passes/infer/shapes/axes.h"

namespace shaper {
namespace {

using enum OpCode;
using Held = axes::Holder::Kind;

Dim size_after(const AxisChange& change, size_t axis) {
  return axis < change.sizes.size() ? change.sizes[axis] : 1;
}

/// The new numbers of the listed axes. Those that have merged into another are left out.
Numbers renumbered(const AxisChange& change, const Numbers& axes) {
  const shapes::AxisSet listed = shapes::axes_of(axes, change.old_rank);
  Numbers places;
  for (size_t axis = 0; axis < change.order.size(); ++axis) {
    if (change.order[axis] != new_axis && listed[change.order[axis]])
      places.push_back(static_cast<int64_t>(axis));
  }
  require(axes.empty() || !places.empty());
  return places;
}

/// A STRIDED_SLICE may have fewer or more entries than axes.
Order order_of_entries(const AxisChange& change, Tensor list) {
  const auto entries = static_cast<size_t>(require_number(at_rank(list.dims(), 1)[0]));
  Order order;
  for (const size_t axis : change.order) {
    if (axis == new_axis || axis < entries) order.push_back(axis);
  }
  return order + part(identity(entries), change.old_rank);
}

/// The entries that leave an axis as it is.
Dims neutral_entries(Held kind, Dim size) {
  switch (kind) {
    case Held::sizes:
    case Held::ends: return {size.number().value_or(-1)};
    case Held::multiples:
    case Held::strides: return {1};
    case Held::paddings: return {0, 0};
    default: return {0};
  }
}

/// The input and the result of the TRANSPOSE change alike.
Tensor restated_permutation(Patch& patch, const AxisChange& change, Tensor list) {
  const Numbers old = *list.numbers();
  Dims axes;
  for (const size_t axis : change.order)
    axes.push_back(axis == new_axis ? std::ssize(axes) : renumbered(change, {old[axis]})[0]);
  return patch.integers({std::ssize(axes)}, axes, list.type());
}

Tensor restated_list(Patch& patch, const AxisChange& change, Held kind, Tensor list) {
  if (kind == Held::piece_sizes) return list;
  if (kind == Held::permutation) return restated_permutation(patch, change, list);
  if (kind == Held::axis_numbers) {
    const Dims axes = to_dims(renumbered(change, *list.numbers()));
    return patch.integers(list.rank() == 0 ? Dims{} : Dims{std::ssize(axes)}, axes, list.type());
  }
  if (list.rank() == 0) list = patch.reshape(list, {1});
  const Order order = order_of_entries(change, list);
  Dims added;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    if (order[axis] == new_axis) added = added + neutral_entries(kind, size_after(change, axis));
  }
  return reordered_list(patch, list, order, added);
}

/// No number states the end of a new axis whose size is a formula, so that end is left open.
int64_t restated_mask(Operator op, const AxisChange& change, const Field& mask) {
  const Order order = order_of_entries(change, op[Role::begin]);
  const int64_t old = op.node().options.scalar(mask);
  int64_t bits = 0;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    const bool is_set = order[axis] == new_axis
                            ? mask.name == "end_mask" && !size_after(change, axis).is_number()
                            : ((old >> order[axis]) & 1) != 0;
    if (is_set) bits |= int64_t{1} << axis;
  }
  return bits;
}

/// Nothing for an option that stays.
std::optional<int64_t> restated_option(Operator op, const axes::AxisMap& map,
                                       const AxisChange& change, const Field& field) {
  const auto old = [&] { return op.node().options.scalar(field); };
  if (std::ranges::count(map.holders, field.name, &axes::Holder::option) > 0)
    return renumbered(change, {old()})[0];
  if (op.is(STRIDED_SLICE) && field.name.ends_with("_mask"))
    return restated_mask(op, change, field);
  // A negative number counts from the back of the indices.
  if (field.name == "batch_dims" && old() >= 0)
    return old() + std::ranges::count(change.order, new_axis);
  return std::nullopt;
}

}  // namespace

AxisChange AxisChange::leading(Operator op, const axes::AxisMap& map, size_t count) {
  size_t rank = op.result().rank();
  for (size_t slot = 0; slot < map.operands.size(); ++slot) {
    if (holds_data(op, map, slot)) rank = std::max(rank, op.operand(slot).rank());
  }
  if (op.is(GATHER)) rank = op[Role::input].rank();
  return {rank, Order(count, new_axis) + identity(rank)};
}

bool holds_data(Operator op, const axes::AxisMap& map, size_t slot) {
  return op.operand(slot) && std::ranges::count(map.holders, slot, &axes::Holder::slot) == 0 &&
         slot != op.slot(Role::fill) && slot != op.slot(Role::k);
}

bool takes_leading_axes(Operator op, const axes::AxisMap& map) {
  // No kernel gathers strings in batches.
  return map.takes_any_axes || (op.has(Trait::batched) && op.result().type() != TensorType::STRING);
}

bool takes_any_change(Operator op, const axes::AxisMap& map) {
  if (!map.takes_any_axes || op.has(Trait::stablehlo) || op.is(TRANSPOSE)) return false;
  if (!op.is(STRIDED_SLICE)) return true;
  const auto& options = op.options<schema::StridedSliceOptions>();
  return options.ellipsis_mask() == 0 && options.new_axis_mask() == 0 &&
         op[Role::begin].shape() == Dims{static_cast<int64_t>(op[Role::input].rank())};
}

Tensor reordered_list(Patch& patch, Tensor list, const Order& order, const Dims& added) {
  const Dims row = part(list.dims(), 1);
  const int64_t added_rows = std::ranges::count(order, new_axis);
  // Of the rows of `added`, and then those of `list`.
  Numbers places;
  int64_t next = 0;
  for (const size_t axis : order)
    places.push_back(axis == new_axis ? next++ : added_rows + static_cast<int64_t>(axis));

  const Dims old = list.integers().value_or(Dims{});
  const Dims all = added + old;
  const int64_t width = require_number(product(row));
  Dims entries;
  for (const int64_t place : places)
    entries = entries + part(all, static_cast<size_t>(place * width),
                             static_cast<size_t>((place + 1) * width));
  if (std::ssize(entries) == std::ssize(order) * width && are_numbers(entries))
    return patch.integers(Dims{std::ssize(order)} + row, entries, list.type());

  if (added_rows > 0)
    list = patch.concatenate({patch.integers(Dims{added_rows} + row, added, list.type()), list}, 0);
  const bool takes_all = std::ranges::is_sorted(places) && list.dims()[0] == std::ssize(places);
  return takes_all ? list : patch.gather(list, 0, places);
}

Tensors copy_with_axes(Patch& patch, Operator op, const AxisChange& change, Tensors operands,
                       Record options) {
  const axes::AxisMap map = axes::axis_map(op);
  for (const axes::Holder& holder : map.holders) {
    if (holder.option.empty())
      operands[holder.slot] = restated_list(patch, change, holder.kind, operands[holder.slot]);
  }
  if (const TableType* type = info(op.code()).options) {
    for (const Field& field : type->fields) {
      const auto value = restated_option(op, map, change, field);
      if (!value) continue;
      options = patch.module().storage.edited(
          *type, options, [&](TableWriter& writer) { writer.scalar(field.slot, *value); });
    }
  }
  return patch.copy(op, operands, options);
}

}  // namespace shaper
