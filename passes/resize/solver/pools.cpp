#include "passes/resize/solver/pools.h"

namespace shaper::resize {
namespace {

using enum OpCode;
using schema::ActivationFunctionType;

OpCode reduction_of(Operator pool) { return pool.is(AVERAGE_POOL_2D) ? MEAN : REDUCE_MAX; }

void become_reduction(Patch& patch, Operator pool, const Dims& axes) {
  patch.become(pool, reduction_of(pool), {pool[Role::input], patch.list(axes)},
               patch.make(schema::CreateReducerOptions, true));
}

void plan_reduction(Plan& plan, Operator pool) {
  const axes::AxisMap map = axes::axis_map(pool);
  Dims axes;
  for (const axes::Link& link : map.links) {
    if (link.taps != 1 && link.taps == map[link.from[0]].size && map[link.to[0]].size == 1) {
      axes.push_back(static_cast<int64_t>(link.axis));
    } else if (link.taps != 1 || link.window.stride != 1) {
      refuse(pool,
             "its window would have a dynamic size along one axis, and slide along the other");
    }
  }
  if (pool.is(L2_POOL_2D) || pool.activation() != ActivationFunctionType::NONE)
    refuse(pool, "its window would have a dynamic size, and no reduction does the same");
  Revision& revision = plan.revise(pool);
  if (revision.replace) return;
  plan.note(pool, "operator", std::string(info(pool.code()).name),
            std::string(info(reduction_of(pool)).name));
  revision.replace = [=](Patch& patch) { become_reduction(patch, pool, axes); };
}

void set_window(Plan& plan, Operator pool, size_t axis, Dim size) {
  const std::string_view taps = axis == 1 ? "filter_height" : "filter_width";
  const std::string_view stride = axis == 1 ? "stride_h" : "stride_w";
  const Record options = pool.node().options;
  plan.amend(pool, taps, size);
  if (options.scalar(stride) >= options.scalar(taps)) plan.amend(pool, stride, size);
}

Tensor reduced_cells(Patch& patch, OpCode code, Tensor x, size_t axis, Dim size, int64_t count) {
  Tensors cells;
  for (int64_t cell = 0; cell < count; ++cell) {
    const Dim begin = floor_div(size * cell, count);
    const Tensor run = patch.slice(x, axis, begin, ceil_div(size * (cell + 1), count) - begin);
    cells.push_back(patch.op(code, {run, patch.list({static_cast<int64_t>(axis)})},
                             patch.make(schema::CreateReducerOptions, true), x));
  }
  return patch.concatenate(cells, axis);
}

}  // namespace

void plan_global_pool(Plan& plan, Operator op, size_t axis, Dim size) {
  size.is_number() ? set_window(plan, op, axis, size) : plan_reduction(plan, op);
}

void plan_adaptive_pool(Plan& plan, Operator op, size_t axis, Dim size) {
  constexpr int64_t most_cells = 256;
  const int64_t count = op.result().dims()[axis].offset();
  if (size.is_number() && size.offset() % count == 0)
    return set_window(plan, op, axis, floor_div(size, count));
  if (op.is(L2_POOL_2D) || count > most_cells)
    refuse(op, "its {} cells do not divide {} elements", count, to_string(size));
  plan.note(op, fmt::format("input (cells of axis {})", axis), to_string(size),
            std::to_string(count));
  set_window(plan, op, axis, 1);
  auto& make = plan.revise(op).operands[op.slot(Role::input)];
  make = [=, other_axis = make](Patch& patch) {
    return reduced_cells(patch, reduction_of(op), other_axis ? other_axis(patch) : op[Role::input],
                         axis, size, count);
  };
}

}  // namespace shaper::resize
