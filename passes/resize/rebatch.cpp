#include "passes/resize/rebatch.h"

#include <algorithm>

#include "ir/support/diagnostics.h"
#include "passes/infer/given_sizes.h"
#include "passes/resize/batch_step.h"

namespace shaper {
namespace {

Dim first_size(const Value& value) {
  return value.fact.shape && !value.fact.shape->empty() ? value.fact.shape->front()
                                                        : Dim::unknown();
}

void follow(const Module& module, GraphId id, BatchPlan& plan) {
  const Graph& graph = module[id];
  const auto holds_batch = [&](ValueId value) { return value && plan.layouts[value.index()]; };
  for (const NodeId node : graph.schedule()) {
    BatchStep step(module, {id, node}, plan);
    step.require(!info(graph[node].code).has(Trait::random),
                 "all samples would get the same random numbers");
    if (std::ranges::any_of(graph[node].operands, holds_batch)) follow_batch(step);
  }
  for (const ValueId output : graph.outputs()) {
    if (holds_batch(output) && plan.layouts[output.index()]->outer != 1) {
      BatchStep(module, {id, graph[output].producer}, plan)
          .refuse("the samples would be interleaved in this output");
    }
  }
}

}  // namespace

bool rebatch(Module& module, GraphId id, const GivenSize& batch) {
  const Graph& graph = module[id];
  const auto lead = std::ranges::find_if(
      graph.inputs(), [&](ValueId input) { return !first_size(graph[input]).is_unknown(); });
  if (lead == graph.inputs().end()) fail("no input has an axis for a batch");
  const Dim old_batch = first_size(graph[*lead]);
  if (old_batch == 0) fail("the batch of {} is empty", describe(module, ValueRef{id, *lead}));

  // The batch is the first axis of the first input, and of each other that starts with that size.
  BatchPlan plan{.old_batch = old_batch.offset(), .is_symbolic = !batch.number};
  plan.layouts.resize(graph.values().size());
  std::vector<ValueId> batched;
  for (const ValueId input : graph.inputs()) {
    const Dim size = first_size(graph[input]);
    if (size != old_batch && !(size.is_formula() && old_batch.is_formula())) continue;
    batched.push_back(input);
    plan.layouts[input.index()] = BatchLayout{};
  }
  // A batch that is dynamic already has nothing baked in.
  if (old_batch.is_number()) follow(module, id, plan);

  BatchEditor editor(module, id, *lead, plan.old_batch, batch.number);
  for (const auto& edit : plan.edits) edit(editor);
  for (const ValueId input : batched) store_first_size(module, {id, input}, batch);
  return editor.added_nodes();
}

}  // namespace shaper
