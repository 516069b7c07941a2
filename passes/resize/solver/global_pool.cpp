#include "passes/resize/solver/global_pool.h"

namespace shaper::resize {
namespace {

using enum OpCode;
using schema::ActivationFunctionType;

void become_reduction(Patch& patch, Operator pool, const Dims& axes) {
  const OpCode code = pool.is(AVERAGE_POOL_2D) ? MEAN : REDUCE_MAX;
  patch.become(pool, code, {pool[Role::input], patch.list(axes)},
               patch.make(schema::CreateReducerOptions, true));
}

void plan_reduction(Plan& plan, Operator pool) {
  const axes::AxisMap map = axes::axis_map(pool);
  Dims axes;
  for (const axes::Link& link : map.links) {
    if (pools_whole_axis(pool, map, link)) {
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
            pool.is(AVERAGE_POOL_2D) ? "MEAN" : "REDUCE_MAX");
  revision.replace = [=](Patch& patch) { become_reduction(patch, pool, axes); };
}

}  // namespace

bool pools_whole_axis(Operator op, const axes::AxisMap& map, const axes::Link& link) {
  if (info(op.code()).family != Family::Pool || link.taps != map[link.from[0]].size ||
      map[link.to[0]].size != 1)
    return false;
  const auto is_long = [](const axes::Link& each) { return proven(at_least(each.taps, 3)); };
  return link.taps != 1 && (!op.is(MAX_POOL_2D) || std::ranges::any_of(map.links, is_long));
}

void plan_global_pool(Plan& plan, Operator op, size_t axis, Dim size) {
  if (!size.is_number()) return plan_reduction(plan, op);
  const std::string_view taps = axis == 1 ? "filter_height" : "filter_width";
  const std::string_view stride = axis == 1 ? "stride_h" : "stride_w";
  const Record options = op.node().options;
  plan.amend(op, taps, size);
  if (options.scalar(stride) >= options.scalar(taps)) plan.amend(op, stride, size);
}

}  // namespace shaper::resize
