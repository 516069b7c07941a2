// Following the batch into composites, branches and loops.

#include "passes/resize/batch/follower.h"

namespace shaper::resize {
namespace {

/// Which outputs of a graph may differ by sample, if these inputs do.
std::vector<bool> outputs_reached(const Graph& graph, const std::vector<bool>& inputs) {
  std::vector<bool> reached(graph.values().size());
  for (size_t i = 0; i < inputs.size(); ++i) reached[graph.inputs()[i].index()] = inputs[i];
  const auto is_reached = [&](ValueId id) { return id && reached[id.index()]; };
  for (const NodeId id : graph.schedule()) {
    const Node& node = graph[id];
    if (node.code == OpCode::SHAPE || std::ranges::none_of(node.operands, is_reached)) continue;
    for (const ValueId result : node.results) {
      if (result) reached[result.index()] = true;
    }
  }
  std::vector<bool> outputs;
  for (const ValueId output : graph.outputs()) outputs.push_back(is_reached(output));
  return outputs;
}

/// Which variables of a loop differ by sample after some number of trips.
std::vector<bool> variables_reached(const Graph& body, std::vector<bool> reached) {
  for (bool grew = true; grew;) {
    grew = false;
    const std::vector<bool> next = outputs_reached(body, reached);
    for (size_t i = 0; i < reached.size(); ++i) {
      if (next[i] && !reached[i]) reached[i] = grew = true;
    }
  }
  return reached;
}

/// The first axis of size 1, which is where a model made for one sample has it.
Place likely_place(const Dims& dims) {
  const auto* unit = std::ranges::find(dims, 1);
  return {.axis = unit == dims.end() ? 0 : static_cast<size_t>(unit - dims.begin())};
}

}  // namespace

void BatchFollower::follow_call(Operator op) {
  for (const Tensor operand : op.operands()) {
    if (places(op).of(operand) && operand.shape()->empty())
      refuse_batch(op, "a scalar operand would differ by sample");
  }
  if (info(op.code()).family == Family::Loop) {
    follow_loop(op);
  } else if (op.is(OpCode::STABLEHLO_COMPOSITE) || op.is(OpCode::CALL)) {
    follow_branches(op, 0);
  } else {
    if (places(op).of(op.operand(0))) refuse_batch(op, "the samples could take different branches");
    follow_branches(op, 1);
  }
  // A change to the call infers its callees again, whose schedules must be up to date by then.
  for (const GraphId callee : op.node().callees()) module_[callee].sort();
}

void BatchFollower::follow_callee(Operator op, GraphId callee, const Ports& inputs) {
  if (!places_.contains(callee)) return follow_graph(callee, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (places(callee).of({module_, {callee, module_[callee].inputs()[i]}}) != inputs[i])
      refuse_batch(op, "it shares a subgraph with a call that holds the batch in other axes");
  }
}

BatchFollower::Ports BatchFollower::output_places(GraphId graph) {
  Ports ports;
  for (const ValueId output : module_[graph].outputs())
    ports.push_back(places(graph).of({module_, {graph, output}}));
  return ports;
}

void BatchFollower::arrange_outputs(GraphId graph, const Ports& wanted) {
  for (size_t i = 0; i < wanted.size(); ++i) {
    const Tensor output(module_, {graph, module_[graph].outputs()[i]});
    if (!wanted[i] || places(graph).of(output) == wanted[i]) continue;
    if (module_[graph].schedule().empty() || !output.shape()) {
      fail_at<Refusal>(
          locus_of(module_, output.ref()),
          "{}: cannot change the batch: this output cannot be repeated for each sample",
          describe(module_, output.ref()));
    }
    Patch& patch = places(graph).patch();
    patch.move_to({module_, {graph, module_[graph].schedule().back()}});
    patch.set_output(i, places(graph).arranged(output, *wanted[i]));
    editor_.apply(patch);
  }
}

void BatchFollower::follow_branches(Operator op, size_t first_argument) {
  Ports arguments;
  for (size_t slot = first_argument; slot < op.node().operands.size(); ++slot)
    arguments.push_back(places(op).of(op.operand(slot)));
  Ports results(op.node().results.size());
  for (const GraphId branch : op.node().callees()) {
    follow_callee(op, branch, arguments);
    std::ranges::transform(
        results, output_places(branch), results.begin(),
        [](const auto& earlier, const auto& own) { return earlier ? earlier : own; });
  }
  for (const GraphId branch : op.node().callees()) arrange_outputs(branch, results);
  for (size_t index = 0; index < results.size(); ++index) {
    if (!results[index]) continue;
    if (op.result(index).shape()->empty())
      refuse_batch(op, "a scalar result would differ by sample");
    places(op).set(op.result(index), *results[index]);
  }
}

void BatchFollower::follow_loop(Operator op) {
  const GraphId condition = op.node().callees()[0];
  const GraphId body = op.node().callees()[1];
  std::vector<Tensor> operands = op.operands();
  std::vector<bool> given;
  for (const Tensor operand : operands) given.push_back(places(op).of(operand).has_value());
  const std::vector<bool> reached = variables_reached(module_[body], given);
  if (outputs_reached(module_[condition], reached)[0])
    refuse_batch(op, "the samples could need different numbers of iterations");

  Ports variables(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!reached[i]) continue;
    const Dims dims = *operands[i].shape();
    if (dims.empty()) refuse_batch(op, "a scalar variable would differ by sample");
    variables[i] = places(op).of(operands[i]).value_or(likely_place(dims));
    operands[i] = places(op).arranged(operands[i], *variables[i]);
    if (op.result(i)) places(op).set(op.result(i), *variables[i]);
  }
  if (operands != op.operands()) patch(op).change(op, operands, op.node().options);
  follow_callee(op, condition, variables);
  follow_callee(op, body, variables);
  arrange_outputs(body, variables);
}

}  // namespace shaper::resize
