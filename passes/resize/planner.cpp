#include "passes/resize/planner.h"

#include "ir/tensor/constants.h"
#include "passes/resize/constants/attributes.h"
#include "passes/resize/constants/scalars.h"

namespace shaper::resize {
namespace {

void plan_sizes(GraphSizes& sizes, Plan& plan) {
  for (const GraphId id : sizes.graphs()) {
    for (const ValueId value : sizes.module()[id].value_ids()) {
      const Tensor tensor(sizes.module(), {id, value});
      const LengthList axes = sizes.lengths(tensor);
      Dims dims;
      for (const Length* axis : axes) dims.push_back(axis->now);
      if (any_changes(axes)) plan.set_sizes(tensor, std::move(dims));
    }
  }
}

void plan_operator(GraphSizes& sizes, Plan& plan, Operator op, Tables& tables) {
  const axes::AxisMap map = axes::axis_map(op);
  plan.follow_sizes(op, map);
  if (op.is(OpCode::STABLEHLO_COMPOSITE)) plan_attributes(sizes, plan, op);
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
    const LengthList axes = sizes.operand_lengths(op, slot);
    if (any_changes(axes) && is_constant(sizes.module(), op.operand(slot).value()))
      tables.plan(plan, op, slot, axes);
  }
}

}  // namespace

Plan make_plan(GraphSizes& sizes, const GivenList& given, Tables& tables) {
  Plan plan(sizes.module());
  tables.begin_plan();
  sizes.system().solve(given);
  plan_sizes(sizes, plan);
  sizes.system().record(plan);
  sizes.for_each_affected([&](Operator op) { plan_operator(sizes, plan, op, tables); });
  // These take the place of what was planned for a constant whose shape changes too.
  sizes.run_time_indices().plan(sizes.system(), plan);
  plan_count_factors(sizes, plan);
  return plan;
}

}  // namespace shaper::resize
