// Running an operator at a lower rank, between RESHAPEs.

#include "passes/analysis/axes/axis_map.h"
#include "passes/infer/shapes/axes.h"
#include "passes/lower/slice_forms.h"

namespace shaper::forms {
namespace {

using enum OpCode;
using Held = axes::Holder::Kind;

/// The rank that kernels are most often written for.
constexpr size_t usual_rank = 4;

/// Neighbouring axes that become one.
struct AxisGroup {
  enum class Kind : uint8_t { unit, mergeable, single };

  Kind kind = Kind::single;
  /// Mergeable neighbours merge if they agree in this.
  std::vector<bool> treatment{};
  size_t begin = 0;
  size_t end = 0;
  /// The axis in it that the operator works along, if any.
  std::optional<size_t> worked{};
};
using AxisGroups = std::vector<AxisGroup>;

/// Merges no more than it must, and from the front, as the last axes matter most to kernels.
AxisGroups merge_down_to(AxisGroups groups, size_t rank) {
  using enum AxisGroup::Kind;
  const auto merge_where = [&](auto can_merge) {
    while (groups.size() > rank) {
      const auto first = std::ranges::adjacent_find(groups, can_merge);
      if (first == groups.end()) return;
      AxisGroup merged = first->kind == unit ? first[1] : first[0];
      merged.begin = first[0].begin;
      merged.end = first[1].end;
      *groups.erase(first) = std::move(merged);
    }
  };
  merge_where([](const auto& a, const auto& b) { return a.kind == unit || b.kind == unit; });
  merge_where([](const auto& a, const auto& b) {
    return a.kind == mergeable && b.kind == mergeable && a.treatment == b.treatment;
  });
  return groups;
}

Tensor grouped(Rebuilder& b, Tensor x, const AxisGroups& groups) {
  const Dims dims = at_rank(dims_of(x), groups.back().end);
  Dims merged;
  for (const AxisGroup& group : groups)
    merged.push_back(product(part(dims, group.begin, group.end)));
  return b.reshape(x, merged);
}

size_t wanted_rank(const Rebuilder& b, Operator op) {
  return std::clamp<size_t>(b.judge().highest_rank(op.code()), 1, usual_rank);
}

/// Whether other shapes could make the target take it.
bool is_refused_for_shape(const Rebuilder& b, Operator op) {
  const Obstacle::Kind kind = b.judge().obstacle(op)->kind;
  return kind != Obstacle::Kind::no_kernel && kind != Obstacle::Kind::type;
}

/// Axes merge where the same operands are stretched along them. The last `kept` stay.
Tensors merge_broadcast_axes(Rebuilder& b, Operator op, size_t kept) {
  const Dims result = dims_of(op.result());
  Tensors operands = op.operands();
  AxisGroups groups;
  for (size_t axis = 0; axis < result.size(); ++axis) {
    AxisGroup group{.kind = AxisGroup::Kind::mergeable, .begin = axis, .end = axis + 1};
    for (const Tensor operand : operands) {
      const Dim size = at_rank(dims_of(operand), result.size())[axis];
      group.treatment.push_back(size == 1);
      if (size != 1 && size != result[axis]) group.kind = AxisGroup::Kind::single;
    }
    if (result[axis] == 1) group.kind = AxisGroup::Kind::unit;
    if (axis + kept >= result.size()) group.kind = AxisGroup::Kind::single;
    groups.push_back(group);
  }
  if (groups.empty()) return {};
  groups = merge_down_to(groups, wanted_rank(b, op));
  for (Tensor& operand : operands) {
    if (rank_of(operand) > 0) operand = grouped(b, operand, groups);
  }
  return operands == op.operands() ? Tensors{} : b.copy(op, operands);
}

AxisGroups groups_of_input(Operator op, const axes::AxisMap& map, size_t slot) {
  using Kind = axes::Factor::Kind;
  AxisGroups groups;
  for (const axes::Axis& factors : map.operands[slot]) {
    const size_t axis = groups.size();
    const Kind kind = factors.size() == 1 ? map[factors[0]].kind : Kind::fixed;
    AxisGroup group{.treatment = {kind == Kind::free}, .begin = axis, .end = axis + 1};
    if (kind == Kind::free || kind == Kind::reduced) group.kind = AxisGroup::Kind::mergeable;
    if (kind != Kind::free) {
      group.worked = axis;
    } else if (dims_of(op.operand(slot))[axis] == 1) {
      group.kind = AxisGroup::Kind::unit;
    }
    groups.push_back(group);
  }
  return groups;
}

Dims worked_groups(const AxisGroups& groups) {
  Dims places;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].worked) places.push_back(static_cast<int64_t>(i));
  }
  Rebuilder::require(!places.empty());
  return places;
}

/// A list of bounds, amounts or axis numbers, for an input that has become `x`.
Tensor grouped_holder(Rebuilder& b, Held kind, Tensor holder, const AxisGroups& groups, Tensor x) {
  if (kind == Held::piece_sizes) return holder;
  if (kind == Held::axis_numbers) {
    const Dims places = worked_groups(groups);
    return rank_of(holder) == 0 ? b.integers({}, places) : b.list(places);
  }
  const auto old = holder.integers();
  Rebuilder::require(old.has_value());
  const size_t width = kind == Held::paddings ? 2 : 1;
  Dims entries;
  for (size_t i = 0; i < groups.size(); ++i) {
    Dim neutral = kind == Held::multiples ? 1 : 0;
    if (kind == Held::sizes) neutral = dims_of(x)[i].number().value_or(-1);
    const auto axis = groups[i].worked;
    entries =
        entries + (axis ? part(*old, *axis * width, (*axis + 1) * width) : Dims(width, neutral));
  }
  return width == 1 ? b.list(entries) : b.integers({std::ssize(groups), 2}, entries);
}

bool merges_by_axis_map(Operator op) {
  constexpr std::array codes{CONCATENATION, CUMSUM, L2_NORMALIZATION, LOG_SOFTMAX,
                             REVERSE_V2,    SLICE,  SOFTMAX,          SPLIT,
                             SPLIT_V,       TILE,   TOPK_V2};
  const Family family = info(op.code()).family;
  return family == Family::Pad || family == Family::Reduction || family == Family::ArgExtreme ||
         std::ranges::count(codes, op.code()) > 0;
}

Tensors merge_mapped_axes(Rebuilder& b, Operator op) {
  const size_t slot = op.is(CONCATENATION) ? 0 : op.slot(Role::input);
  const size_t rank = rank_of(op.operand(slot));
  if (rank <= wanted_rank(b, op)) return {};
  const axes::AxisMap map = axes::axis_map(op);
  const AxisGroups groups = merge_down_to(groups_of_input(op, map, slot), wanted_rank(b, op));
  if (groups.size() == rank) return {};
  Tensors operands = op.operands();
  const size_t end = op.is(CONCATENATION) ? operands.size() : slot + 1;
  for (size_t i = slot; i < end; ++i) operands[i] = grouped(b, operands[i], groups);
  // Kernels are fussier about dropping axes, which the RESHAPE that follows does anyway.
  Record options = info(op.code()).family == Family::Reduction
                       ? b.editor().with_option(op, "keep_dims", 1)
                       : op.node().options;
  for (const axes::Holder& holder : map.holders) {
    if (holder.option.empty()) {
      operands[holder.slot] =
          grouped_holder(b, holder.kind, operands[holder.slot], groups, operands[slot]);
    } else {
      options = b.editor().with_option(op, holder.option, worked_groups(groups)[0].offset());
    }
  }
  return b.copy(op, operands, options);
}

Tensors merge_rows(Rebuilder& b, Operator op) {
  Tensors operands = op.operands();
  const Dims result = dims_of(op.result());
  if (rank_of(operands[0]) <= wanted_rank(b, op) || op.node().results.size() != 1) return {};
  operands[0] = b.reshape(operands[0], {product(part(result, 0, result.size() - 1)),
                                        dims_of(op[Role::weights]).back()});
  return b.copy(op, operands, b.editor().with_option(op, "keep_num_dims", 0));
}

/// A transposition of blocks of axes. Block `i` of the result is block `order[i]` of the input.
struct Blocks {
  Dims sizes;
  Numbers order;

  void remove(int64_t block) {
    sizes.erase(sizes.begin() + block);
    std::erase(order, block);
    for (int64_t& each : order) each -= each > block ? 1 : 0;
  }

  /// Drops a block of size 1, or merges two that stay neighbours.
  bool shorten() {
    if (const auto* unit = std::ranges::find(sizes, Dim(1)); unit != sizes.end()) {
      remove(unit - sizes.begin());
      return true;
    }
    const auto pair =
        std::ranges::adjacent_find(order, [](int64_t a, int64_t b) { return a + 1 == b; });
    if (pair == order.end()) return false;
    const auto first = static_cast<size_t>(*pair);
    sizes[first] = sizes[first] * sizes[first + 1];
    remove(*pair + 1);
    return true;
  }
};

Tensor transposed_blocks(Rebuilder& b, Tensor x, const Blocks& blocks) {
  if (std::ranges::is_sorted(blocks.order)) return x;
  return b.add(TRANSPOSE, {b.reshape(x, blocks.sizes), b.editor().int32s(blocks.order)}, {}, x);
}

/// One axis of a pad or TILE, on the middle axis of `x`.
Tensor resized_middle(Rebuilder& b, Operator op, Tensor x, size_t axis) {
  Tensors operands = op.operands();
  const auto entries = operands[1].integers();
  Rebuilder::require(entries.has_value());
  operands[0] = x;
  operands[1] =
      op.is(TILE)
          ? b.list({1, (*entries)[axis], 1})
          : b.integers({3, 2}, {0, 0, (*entries)[2 * axis], (*entries)[2 * axis + 1], 0, 0});
  return b.copy(op, operands).front();
}

}  // namespace

Tensors merged_axes(Rebuilder& b, Operator op) {
  if (!is_refused_for_shape(b, op)) return {};
  if (op.is(BATCH_MATMUL)) return merge_broadcast_axes(b, op, 2);
  if (op.is(FULLY_CONNECTED)) return merge_rows(b, op);
  if (merges_by_axis_map(op)) return merge_mapped_axes(b, op);
  if (!op.has(Trait::elementwise) || !axes::axis_map(op).takes_any_axes) return {};
  return merge_broadcast_axes(b, op, 0);
}

Tensors merged_transpose(Rebuilder& b, Operator op) {
  const auto order = op[Role::permutation].numbers();
  if (!order) return {};
  Tensor x = op[Role::input];
  Blocks blocks{.sizes = dims_of(x)};
  for (const int64_t axis : *order)
    blocks.order.push_back(static_cast<int64_t>(shapes::axis_of(axis, order->size())));
  Blocks shortest = blocks;
  while (shortest.shorten()) continue;
  if (shortest.sizes.size() <= 1) return {x};
  if (!is_refused_for_shape(b, op)) return {};
  // Each step brings the block that belongs in front there, where it is out of the way.
  Dim done = 1;
  const size_t most = std::max(wanted_rank(b, op), usual_rank);
  for (;;) {
    const size_t leading = done == 1 ? 0 : 1;
    if (blocks.sizes.size() + leading <= most) break;
    if (blocks.shorten()) continue;
    const int64_t next = blocks.order[0];
    const Dims sizes = around(blocks.sizes, static_cast<size_t>(next));
    if (next != 0) x = transposed_blocks(b, x, {Dims{done} + sizes, {0, 2, 1, 3}});
    done = done * sizes[1];
    blocks.remove(next);
  }
  if (done != 1) {
    blocks.sizes.insert(blocks.sizes.begin(), done);
    for (int64_t& each : blocks.order) ++each;
    blocks.order.insert(blocks.order.begin(), 0);
  }
  return {transposed_blocks(b, x, blocks)};
}

Tensors axis_by_axis(Rebuilder& b, Operator op) {
  if (!is_refused_for_shape(b, op)) return {};
  const bool is_slice = op.is(SLICE) || op.is(STRIDED_SLICE);
  const shapes::Cuts cuts = is_slice ? cuts_of(op) : shapes::Cuts{};
  const Dims result = dims_of(op.result());
  Tensor x = op[Role::input];
  Dims dims = dims_of(x);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (is_slice ? takes_all(cuts[axis], dims[axis]) : result[axis] == dims[axis]) continue;
    const Dims sizes = around(dims, axis);
    x = b.reshape(x, sizes);
    if (!is_slice) {
      x = resized_middle(b, op, x, axis);
    } else if (cuts[axis].stride == 1) {
      x = b.slice(x, 1, cuts[axis].start, cuts[axis].count);
    } else {
      x = strided(b, x, {{.count = sizes[0]}, cuts[axis], {.count = sizes[2]}});
    }
    dims[axis] = is_slice ? cuts[axis].count : result[axis];
  }
  return {x};
}

Tensors stretched_operands(Rebuilder& b, Operator op) {
  if (!op.has(Trait::broadcasts) || !is_refused_for_shape(b, op)) return {};
  const Dims result = dims_of(op.result());
  Tensors operands = op.operands();
  for (Tensor& operand : operands) {
    if (element_count(operand.shape()) != 1) operand = b.broadcast(operand, result);
  }
  return operands == op.operands() ? Tensors{} : b.copy(op, operands);
}

}  // namespace shaper::forms
