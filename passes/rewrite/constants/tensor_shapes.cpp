// Operators take their tensors in other shapes, where that saves RESHAPEs or lowers ranks.

#include <bit>

#include "passes/rewrite/shapes/shape_plan.h"
#include "passes/rewrite/table.h"
#include "passes/rewrite/views/view.h"

namespace shaper::rewrite {
namespace {

using Goal = ShapePlan::Goal;

/// Above this rank there are too many ways to merge axes to try them all.
constexpr size_t highest_rank_merged = 8;

/// Such a reduction only drops axes, and as a RESHAPE it can go with the others.
bool reduces_only_unit_axes(Operator op) {
  using enum OpCode;
  return (op.is(MEAN) || op.is(SUM) || op.is(REDUCE_ALL) || op.is(REDUCE_ANY)) &&
         !op.node().touches_state && takes_any_shape(op[Role::input]) &&
         element_count(op[Role::input].shape()) == element_count(op.result().shape());
}

void substitute_unit_reduction(Patch& patch, Operator op) {
  if (reduces_only_unit_axes(op)) become_reshape(patch, op, op[Role::input]);
}

/// Tries to make one of an alias set's shapes needless. The higher rank is given up first.
bool drop_a_shape(ShapePlan& plan, Tensor first) {
  std::vector<Dims> shapes = plan.shapes_of(first);
  std::ranges::stable_sort(shapes, std::greater{}, [](const Dims& dims) { return dims.size(); });
  for (const Dims& from : shapes) {
    for (const Dims& to : shapes) {
      if (from != to && plan.move(first, from, to, Goal::fewer_reshapes)) return true;
    }
  }
  return false;
}

/// The ways to merge neighbours so that the common rank is left, or all axes above size 1.
std::vector<Dims> merged_shapes(Dims dims) {
  while (dims.size() > common_rank && std::ranges::count(dims, 1) > 0)
    dims.erase(std::ranges::find(dims, 1));
  if (dims.size() > highest_rank_merged) return {};
  std::vector<Dims> merged;
  // A bit for each axis but the last says whether the next one stays apart from it.
  for (unsigned parts = 0; parts < 1U << (dims.size() - 1); ++parts) {
    if (std::popcount(parts) + 1 != common_rank) continue;
    Dims& shape = merged.emplace_back(Dims{dims[0]});
    for (size_t axis = 1; axis < dims.size(); ++axis) {
      if (((parts >> (axis - 1)) & 1U) != 0) shape.push_back(1);
      shape.back() = shape.back() * dims[axis];
    }
  }
  return merged;
}

void lower_ranks(ShapePlan& plan, Tensor first) {
  for (const Dims& from : plan.shapes_of(first)) {
    if (from.size() <= common_rank) continue;
    for (const Dims& to : merged_shapes(from)) {
      if (plan.move(first, from, to, Goal::lower_ranks)) break;
    }
  }
}

}  // namespace

// RESHAPE(MEAN(x))  ->  MEAN(x) with keep_dims, and RESHAPE(f(RESHAPE(x)))  ->  f(x) for any group
// of operators f that can work on the other shape. Only where fewer RESHAPEs are left.
bool remove_unit_axes(const Pass& pass) {
  const bool substituted = pass.for_each(substitute_unit_reduction);
  pass.graph().sort();
  const bool moved = ShapePlan::carry_out(pass, [](ShapePlan& plan) {
    for (const Tensor first : plan.viewed_tensors()) {
      while (drop_a_shape(plan, first)) {
      }
    }
  });
  return moved || substituted;
}

// Operators above rank 4 work on merged axes, where the RESHAPEs around them can take that over.
bool merge_axes(const Pass& pass) {
  Tensors high;
  for (const ValueId id : pass.graph().value_ids()) {
    const Tensor tensor = pass.tensor(id);
    if (tensor.value().producer && tensor.value().is_read() && tensor.rank() > common_rank)
      high.push_back(tensor);
  }
  return !high.empty() && ShapePlan::carry_out(pass, [&](ShapePlan& plan) {
    for (const Tensor tensor : high) lower_ranks(plan, tensor);
  });
}

}  // namespace shaper::rewrite
