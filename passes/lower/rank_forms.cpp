// Running an operator at another rank, between RESHAPEs.

#include "passes/edit/axis_change.h"
#include "passes/infer/shapes/axes.h"
#include "passes/lower/cuts.h"
#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

using enum OpCode;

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
  size_t worked = new_axis;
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

Tensor grouped(Patch& patch, Tensor x, const AxisGroups& groups) {
  const Dims dims = at_rank(x.dims(), groups.back().end);
  Dims merged;
  for (const AxisGroup& group : groups)
    merged.push_back(product(part(dims, group.begin, group.end)));
  return patch.reshape(x, merged);
}

size_t wanted_rank(const Patch& patch, Operator op) {
  return std::clamp<size_t>(objector(patch).highest_rank(op.code()), 1, usual_rank);
}

/// Axes merge where the same operands are stretched along them. The last `kept` stay.
Tensors merge_broadcast_axes(Patch& patch, Operator op, size_t kept) {
  const Dims result = op.result().dims();
  Tensors operands = op.operands();
  AxisGroups groups;
  for (size_t axis = 0; axis < result.size(); ++axis) {
    AxisGroup group{.kind = AxisGroup::Kind::mergeable, .begin = axis, .end = axis + 1};
    for (const Tensor operand : operands) {
      const Dim size = at_rank(operand.dims(), result.size())[axis];
      group.treatment.push_back(size == 1);
      if (size != 1 && size != result[axis]) group.kind = AxisGroup::Kind::single;
    }
    if (result[axis] == 1) group.kind = AxisGroup::Kind::unit;
    if (axis + kept >= result.size()) group.kind = AxisGroup::Kind::single;
    groups.push_back(group);
  }
  if (groups.empty()) return {};
  groups = merge_down_to(groups, wanted_rank(patch, op));
  for (Tensor& operand : operands) {
    if (operand.rank() > 0) operand = grouped(patch, operand, groups);
  }
  return operands == op.operands() ? Tensors{} : patch.copy(op, operands);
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
    } else if (op.operand(slot).dims()[axis] == 1) {
      group.kind = AxisGroup::Kind::unit;
    }
    groups.push_back(group);
  }
  return groups;
}

bool merges_by_axis_map(Operator op) {
  constexpr std::array codes{CONCATENATION, CUMSUM, L2_NORMALIZATION, LOG_SOFTMAX,
                             REVERSE_V2,    SLICE,  SOFTMAX,          SPLIT,
                             SPLIT_V,       TILE,   TOPK_V2};
  const Family family = info(op.code()).family;
  return family == Family::Pad || family == Family::Reduction || family == Family::ArgExtreme ||
         std::ranges::count(codes, op.code()) > 0;
}

Tensors merge_mapped_axes(Patch& patch, Operator op) {
  const size_t slot = op.is(CONCATENATION) ? 0 : op.slot(Role::input);
  const size_t rank = op.operand(slot).rank();
  if (rank <= wanted_rank(patch, op)) return {};
  const axes::AxisMap map = axes::axis_map(op);
  const AxisGroups groups = merge_down_to(groups_of_input(op, map, slot), wanted_rank(patch, op));
  if (groups.size() == rank) return {};
  Tensors operands = op.operands();
  for (size_t i = 0; i < operands.size(); ++i) {
    if (holds_data(op, map, i)) operands[i] = grouped(patch, operands[i], groups);
  }
  AxisChange change{.old_rank = rank, .order = {}, .sizes = operands[slot].dims()};
  for (const AxisGroup& group : groups) change.order.push_back(group.worked);
  // Kernels are fussier about dropping axes, which the RESHAPE that follows does anyway.
  const Record options = info(op.code()).family == Family::Reduction
                             ? patch.with_option(op, "keep_dims", 1)
                             : op.node().options;
  return copy_with_axes(patch, op, change, operands, options);
}

Tensors merge_rows(Patch& patch, Operator op) {
  Tensors operands = op.operands();
  if (operands[0].rank() <= wanted_rank(patch, op) || op.node().results.size() != 1) return {};
  operands[0] = input_rows(patch, op);
  return patch.copy(op, operands, patch.with_option(op, "keep_num_dims", 0));
}

Tensor transposed_blocks(Patch& patch, Tensor x, const Shuffle& blocks) {
  if (std::ranges::is_sorted(blocks.order)) return x;
  const Numbers order(blocks.order.begin(), blocks.order.end());
  return patch.op(TRANSPOSE, {patch.reshape(x, blocks.sizes), patch.int32s(order)}, {}, x);
}

}  // namespace

void merged_axes(Patch& patch, Operator op) {
  if (lacks_kernel(patch)) return;
  if (op.is(BATCH_MATMUL)) return patch.replace(op, merge_broadcast_axes(patch, op, 2));
  if (op.is(FULLY_CONNECTED)) return patch.replace(op, merge_rows(patch, op));
  if (merges_by_axis_map(op)) return patch.replace(op, merge_mapped_axes(patch, op));
  if (!op.has(Trait::elementwise) || !axes::axis_map(op).takes_any_axes) return;
  patch.replace(op, merge_broadcast_axes(patch, op, 0));
}

// Delegates give each of four axes a meaning, and guess for fewer. This also restates an axis
// number that counts from the back.
void at_rank_four(Patch& patch, Operator op) {
  if (!objector(patch).is_delegate() || patch.obstacle().kind != Obstacle::Kind::limit ||
      !has_ranked_operands(op))
    return;
  Tensors operands = op.operands();
  if (op.is(DYNAMIC_UPDATE_SLICE)) {
    require(op.result().rank() < usual_rank && operands[2].type() == TensorType::INT32);
    for (Tensor& data : std::span(operands).first(2))
      data = patch.reshape(data, at_rank(data.dims(), usual_rank));
    const Dims zeros(usual_rank - op.result().rank(), 0);
    operands[2] = patch.concatenate({patch.list(zeros), operands[2]}, 0);
    return patch.replace(op, patch.copy(op, operands));
  }
  if (!op.has(Trait::elementwise) && !merges_by_axis_map(op)) return;
  const axes::AxisMap map = axes::axis_map(op);
  size_t rank = 0;
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    Tensor& data = operands[slot];
    if (!data || !holds_data(op, map, slot)) continue;
    rank = std::max(rank, data.rank());
    if (data.rank() > 0 || !data.is_plain_constant())
      data = patch.reshape(data, at_rank(data.dims(), usual_rank));
  }
  require(rank <= usual_rank && takes_leading_axes(op, map));
  patch.replace(
      op, copy_with_axes(patch, op, AxisChange::leading(op, map, usual_rank - rank), operands));
}

void merged_transpose(Patch& patch, Operator op) {
  const auto order = op[Role::permutation].numbers();
  if (!order) return;
  Tensor x = op[Role::input];
  Shuffle blocks{.sizes = x.dims(), .order = {}};
  for (const int64_t axis : *order) blocks.order.push_back(shapes::axis_of(axis, order->size()));
  if (blocks.moves_nothing()) return patch.replace(op, {x});
  if (lacks_kernel(patch)) return;
  // Each step brings the block that belongs in front there, where it is out of the way.
  Dim done = 1;
  const size_t most = std::max(wanted_rank(patch, op), usual_rank);
  for (;;) {
    const size_t leading = done == 1 ? 0 : 1;
    if (blocks.sizes.size() + leading <= most) break;
    if (blocks.shorten()) continue;
    const size_t next = blocks.order[0];
    const Dims sizes = around(blocks.sizes, next);
    if (next != 0) x = transposed_blocks(patch, x, {Dims{done} + sizes, {0, 2, 1, 3}});
    done = done * sizes[1];
    blocks.remove(next);
  }
  if (done != 1) {
    blocks.sizes.insert(blocks.sizes.begin(), done);
    for (size_t& each : blocks.order) ++each;
    blocks.order.insert(blocks.order.begin(), 0);
  }
  patch.replace(op, {transposed_blocks(patch, x, blocks)});
}

void axis_by_axis(Patch& patch, Operator op) {
  if (lacks_kernel(patch)) return;
  // A delegate misreads quantised borders at any rank.
  if (is_misread_by_delegate(patch) && op[Role::paddings] && op.result().is_quantized()) return;
  const bool slices = is_slice(op);
  require(op.operand(1).integers().has_value());
  const shapes::Cuts cuts = slices ? input_cuts(op) : shapes::Cuts{};
  const Dims result = op.result().dims();
  Tensor x = op[Role::input];
  Dims dims = x.dims();
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (slices ? takes_all(cuts[axis], dims[axis]) : result[axis] == dims[axis]) continue;
    const Dims sizes = around(dims, axis);
    x = patch.reshape(x, sizes);
    if (!slices) {
      Tensors operands = op.operands();
      operands[0] = x;
      x = copy_with_axes(patch, op, {dims.size(), {new_axis, axis, new_axis}}, operands).front();
    } else if (cuts[axis].stride == 1) {
      x = patch.slice(x, 1, cuts[axis].start, cuts[axis].count);
    } else {
      x = strided(patch, x, {{.count = sizes[0]}, cuts[axis], {.count = sizes[2]}});
    }
    dims[axis] = slices ? cuts[axis].count : result[axis];
  }
  patch.replace(op, {x});
}

void stretched_operands(Patch& patch, Operator op) {
  if (!op.has(Trait::broadcasts) || lacks_kernel(patch)) return;
  const Dims result = op.result().dims();
  Tensors operands = op.operands();
  for (Tensor& operand : operands) {
    if (element_count(operand.shape()) != 1) operand = patch.broadcast(operand, result);
  }
  patch.replace(op, operands == op.operands() ? Tensors{} : patch.copy(op, operands));
}

void image_by_image(Patch& patch, Operator op) {
  constexpr int64_t most_images = 64;
  const Tensor images = op[Role::input];
  if (patch.obstacle().severity != Severity::wrong || images.rank() < usual_rank) return;
  const axes::AxisMap map = axes::axis_map(op);
  require(map.operands[0][0] == map.results[0][0]);
  const int64_t count = require_number(images.dims()[0]);
  require(count > 1 && count <= most_images);
  Tensors operands = op.operands();
  Tensors results;
  for (int64_t index = 0; index < count; ++index) {
    operands[0] = patch.slice(images, 0, index, 1);
    results.push_back(patch.copy(op, operands).front());
  }
  patch.replace(op, {patch.concatenate(results, 0)});
}

}  // namespace shaper::lower
