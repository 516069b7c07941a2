#include "passes/edit/inliner.h"

#include <algorithm>

#include "ir/tensor/compression.h"
#include "ir/tensor/quantization.h"
#include "passes/edit/editor.h"
#include "passes/metadata/entries.h"

namespace shaper {
namespace {

/// Control flow copies bytes, so both must read them alike.
bool can_forward(Tensor result, Tensor source) {
  const bool is_handle =
      result.type() == TensorType::RESOURCE || result.type() == TensorType::VARIANT;
  return !result || (same_encoding(result, source) && !result.value().is_variable() &&
                     !(is_handle && result.value().is_output()));
}

bool can_return(const Module& module, GraphId callee, Operator call) {
  const std::vector<ValueId>& outputs = module[callee].outputs();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!can_forward(call.result(i), {module, {callee, outputs[i]}})) return false;
  }
  return true;
}

void replace_call(Patch& patch, Operator call, const Tensors& sources) {
  patch.erase(call);
  for (size_t i = 0; i < call.node().results.size(); ++i) {
    if (call.result(i)) patch.forward(call.result(i), sources[i]);
  }
}

/// Whether a copy in another subgraph is as good. It is not where the subgraph itself holds state,
/// which all its callers share, or where a tensor is described by indices into the subgraph.
bool can_copy(const Module& module, const Graph& graph) {
  const auto is_bound = [&](const Value& value) {
    return value.is_variable() || is_compressed(module, value) ||
           Quantization(value).tensor("scales");
  };
  return std::ranges::none_of(graph.values(), is_bound) &&
         std::ranges::none_of(graph.nodes(),
                              [](const Node& node) { return node.has(Trait::random); });
}

/// New nodes come last among those of their position. That keeps the order of side effects only if
/// the node that they replace has its position to itself, as an original has.
bool keeps_its_turn(const Editor& editor, NodeRef node) {
  return editor.effects().is_pure(node) || editor.origin(node) == node;
}

/// The subgraph that a call is known to run, given its operands; or none.
GraphId known_callee(Operator call, const Tensors& operands) {
  const std::vector<GraphId> callees = call.node().callees();
  if (!call.is(OpCode::IF)) return callees.empty() ? GraphId{} : callees.front();
  const auto condition = operands[call.slot(Role::condition)].numbers();
  if (!condition || condition->size() != 1) return {};
  return callees[condition->front() > 0 ? 0 : 1];
}

class Inliner {
 public:
  /// What stands for the results of `call`, which may lie in another graph than the patch. Nothing
  /// if its callee is not known or cannot move.
  static std::optional<Tensors> results_of(Patch& patch, Operator call, const Tensors& operands) {
    const GraphId callee = known_callee(call, operands);
    if (!callee || !can_return(patch.module(), callee, call)) return std::nullopt;
    return outputs_of(patch, callee, std::span(operands).subspan(call.slot(Role::inputs)));
  }

  /// Nothing if the subgraph cannot move.
  static std::optional<Tensors> outputs_of(Patch& patch, GraphId callee,
                                           std::span<const Tensor> arguments) {
    Inliner inliner(patch, callee);
    if (!inliner.is_possible(arguments)) return std::nullopt;
    return inliner.run(arguments);
  }

  static std::vector<ValueId> move(Patch& patch, GraphId subgraph, const Tensors& arguments) {
    Inliner inliner(patch, subgraph);
    inliner.run(arguments);
    return std::move(inliner.copies_);
  }

 private:
  Inliner(Patch& patch, GraphId branch)
      : patch_(patch),
        branch_id_(branch),
        branch_(patch.module()[branch]),
        copies_(branch_.values().size()) {}

  [[nodiscard]] Tensor inner(ValueId id) const { return {patch_.module(), {branch_id_, id}}; }

  [[nodiscard]] bool is_possible(std::span<const Tensor> arguments) const {
    for (size_t i = 0; i < branch_.inputs().size(); ++i) {
      const Tensor input = inner(branch_.inputs()[i]);
      if (arguments[i].value().is_variable() ||
          (input.value().is_read() && !same_encoding(arguments[i], input)))
        return false;
    }
    return can_copy(patch_.module(), branch_);
  }

  Tensors run(std::span<const Tensor> arguments) {
    for (size_t i = 0; i < branch_.inputs().size(); ++i)
      copies_[branch_.inputs()[i].index()] = arguments[i].id();
    for (const NodeId node : branch_.schedule()) {
      const Operator op(patch_.module(), {branch_id_, node});
      if (!op.is(OpCode::IF) || !inline_nested(op)) patch_.add(copy_of(op.node()));
    }
    return copies_of(branch_.outputs());
  }

  // At once, so that its side effects come before those of the next node.
  bool inline_nested(Operator call) {
    const auto results = results_of(patch_, call, copies_of(call.node().operands));
    for (size_t i = 0; results && i < results->size(); ++i) {
      if (call.result(i)) copies_[call.result(i).id().index()] = (*results)[i].id();
    }
    return results.has_value();
  }

  Tensors copies_of(std::span<const ValueId> ids) {
    Tensors copies;
    for (const ValueId id : ids) copies.push_back(patch_.tensor(copy_of(id)));
    return copies;
  }

  ValueId copy_of(ValueId id) {
    if (!id) return id;
    if (copies_[id.index()]) return copies_[id.index()];
    const Value& value = branch_[id];
    Record extras = value.extras;
    if (value.is_quantized() && Quantization(value).tensor("scales")) {
      extras = Quantization(value).with_tensors(patch_.module().storage,
                                                [&](ValueId other) { return copy_of(other); });
    }
    const Tensor copy = patch_.add(Value{.name = value.name,
                                         .stored = value.stored,
                                         .extras = extras,
                                         .buffer = value.buffer,
                                         .stored_type = value.stored_type,
                                         .fact = value.producer ? Fact{} : value.fact});
    return copies_[id.index()] = copy.id();
  }

  Node copy_of(Node node) {
    for (ValueId& id : node.operands) id = copy_of(id);
    for (ValueId& id : node.results) id = copy_of(id);
    for (ValueId& id : node.intermediates) id = copy_of(id);
    // That index counts in a list of the branch's own.
    node.extras = without_debug_index(patch_.module().storage, node.extras);
    return node;
  }

  Patch& patch_;
  GraphId branch_id_;
  const Graph& branch_;
  /// What stands for each of the branch's tensors in the caller.
  std::vector<ValueId> copies_;
};

}  // namespace

void inline_call(Patch& patch, Operator op) {
  if (!keeps_its_turn(patch.editor(), op.ref())) return;
  if (const auto results = Inliner::results_of(patch, op, op.operands()))
    replace_call(patch, op, *results);
}

std::vector<ValueId> move_subgraph(Patch& patch, GraphId subgraph, const Tensors& arguments) {
  return Inliner::move(patch, subgraph, arguments);
}

void unroll_loop(Patch& patch, Operator op, size_t most_operators) {
  // Inference follows the trips of each copy.
  constexpr size_t operators_per_inner_loop = 64;
  const Module& module = patch.module();
  const GraphId condition = op.node().callees()[0];
  const GraphId body = op.node().callees()[1];
  const auto run = [&](GraphId callee, const Tensors& arguments) {
    auto outputs = Inliner::outputs_of(patch, callee, arguments);
    require(outputs.has_value(), "its subgraphs hold state, or read their inputs in other scales");
    return *std::move(outputs);
  };
  require(keeps_its_turn(patch.editor(), op.ref()) && can_return(module, body, op));
  const Graph& graph = module[patch.graph_id()];
  size_t next_node = graph.nodes().size();
  size_t operators = 0;
  Tensors carried = op.operands();
  for (size_t trips = 0;; ++trips) {
    const auto goes_on = run(condition, carried)[0].numbers();
    require(goes_on && goes_on->size() == 1, "the number of its trips is not known");
    if (goes_on->front() == 0) break;
    for (; next_node < graph.nodes().size(); ++next_node)
      operators += graph[NodeId(next_node)].code == OpCode::WHILE ? operators_per_inner_loop : 1;
    if (std::max(trips, operators) > most_operators)
      fail<DeadEnd>("its trips would take more than {} operators", most_operators);
    carried = run(body, carried);
  }
  require(std::ranges::equal(op.results(), carried, can_forward));
  replace_call(patch, op, carried);
}

// A body that never runs has no facts, so nothing else could remove the SHAPE operators in it.
void skip_idle_loop(Patch& patch, Operator op) {
  const Editor& editor = patch.editor();
  const GraphId body = op.node().callees()[1];
  const auto runs_body = [&](const Call& call) { return call.graph == body && call.may_run; };
  if (editor.effects().is_pure(op.ref()) &&
      std::ranges::none_of(editor.inference().notes().at(op.ref()).calls, runs_body) &&
      std::ranges::equal(op.results(), op.operands(), can_forward))
    replace_call(patch, op, op.operands());
}

}  // namespace shaper
