#include "passes/edit/inliner.h"

#include <algorithm>

#include "ir/tensor/compression.h"
#include "ir/tensor/quantization.h"
#include "passes/edit/reshape_target.h"

namespace shaper {
namespace {

using enum OpCode;

/// Hands tensors on to results whose producer has been erased.
///
/// Each starts as a RESHAPE that copies, so that all tensors stay valid while the graph is built.
/// In the end only those stay that give an output a tensor of its own.
class Forwarder {
 public:
  explicit Forwarder(Editor& editor) : editor_(editor) {}

  /// Control flow copies bytes, so both must read them alike.
  static bool can_forward(Tensor result, Tensor source) {
    const bool is_handle =
        result.type() == TensorType::RESOURCE || result.type() == TensorType::VARIANT;
    return !result || (same_encoding(result, source) && !result.value().is_variable() &&
                       !(is_handle && result.value().is_output()));
  }

  void forward(ValueId result, Tensor source) {
    if (!result) return;
    const auto target = constant_target(source.shape(), source.shape());
    const Tensor sizes =
        target ? editor_.int32s(*target)
               : editor_.add(SHAPE, {source},
                             editor_.make(schema::CreateShapeOptions, TensorType::INT32));
    copies_.push_back(editor_.add({.code = RESHAPE,
                                   .options = editor_.reshape_options(sizes),
                                   .operands = {source.id(), sizes.id()},
                                   .results = {result}}));
  }

  void finish() {
    for (const Operator copy : copies_) {
      if (!editor_.can_replace(copy.result(), copy[Role::input])) continue;
      const NodeRef sizes{copy.ref().graph, copy[Role::target].value().producer};
      editor_.replace(copy.result(), copy[Role::input]);
      // No sweep would remove those that read a resource.
      editor_.erase(copy);
      if (sizes.node) editor_.erase({editor_.module(), sizes});
    }
  }

 private:
  Editor& editor_;
  std::vector<Operator> copies_;
};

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
bool keeps_its_turn(Editor& editor, NodeRef node) {
  return editor.effects().is_pure(node) ||
         editor.origins()[node.graph.index()][node.node.index()].made_for == node.node;
}

class Inliner {
 public:
  /// False, with nothing changed, if the branch is not known or cannot move.
  static bool apply(Editor& editor, Operator call, Forwarder& forwarder) {
    const auto condition = call[Role::condition].numbers();
    if (!condition || condition->size() != 1) return false;
    return apply(editor, call, call.node().callees()[condition->front() > 0 ? 0 : 1], forwarder);
  }

  static bool apply(Editor& editor, Operator call, GraphId callee, Forwarder& forwarder) {
    Inliner inliner(editor, call, callee);
    if (!inliner.is_possible()) return false;
    inliner.run(forwarder);
    return true;
  }

 private:
  Inliner(Editor& editor, Operator call, GraphId branch)
      : editor_(editor),
        call_(call),
        branch_id_(branch),
        branch_(editor.module()[branch]),
        copies_(branch_.values().size()) {}

  [[nodiscard]] bool is_possible() const {
    for (size_t i = 0; i < branch_.inputs().size(); ++i) {
      const Tensor argument = call_.operand(call_.slot(Role::inputs) + i);
      const Tensor input = inner(branch_.inputs()[i]);
      if (argument.value().is_variable() ||
          (input.value().is_read() && !same_encoding(argument, input)))
        return false;
    }
    for (size_t i = 0; i < branch_.outputs().size(); ++i) {
      if (!Forwarder::can_forward(call_.result(i), inner(branch_.outputs()[i]))) return false;
    }
    return can_copy(editor_.module(), branch_);
  }

  void run(Forwarder& forwarder) {
    const std::vector<ValueId>& outputs = branch_.outputs();
    const ValueIds results = call_.node().results;
    for (size_t i = 0; i < branch_.inputs().size(); ++i)
      copies_[branch_.inputs()[i].index()] = call_.operand(call_.slot(Role::inputs) + i).id();
    // The branch's operators write straight into the results, where they can.
    for (size_t i = 0; i < outputs.size(); ++i) {
      ValueId& copy = copies_[outputs[i].index()];
      if (branch_[outputs[i]].producer && !copy) copy = results[i];
    }
    editor_.erase(call_);
    for (const NodeId node : branch_.schedule()) {
      const Operator added = editor_.add(copy_of(branch_[node]));
      // At once, so that its side effects come before those of the next node.
      if (added.is(IF)) apply(editor_, added, forwarder);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const ValueId source = copy_of(outputs[i]);
      if (source != results[i]) forwarder.forward(results[i], editor_.tensor(source));
    }
  }

  [[nodiscard]] Tensor inner(ValueId id) const { return {editor_.module(), {branch_id_, id}}; }

  ValueId copy_of(ValueId id) {
    if (!id) return id;
    if (copies_[id.index()]) return copies_[id.index()];
    return copies_[id.index()] = editor_.add_copy(branch_[id]).id();
  }

  Node copy_of(Node node) {
    for (ValueId& id : node.operands) id = copy_of(id);
    for (ValueId& id : node.results) id = copy_of(id);
    for (ValueId& id : node.intermediates) id = copy_of(id);
    // That index counts in a list of the branch's own.
    if (node.extras.scalar("debug_metadata_index", -1) >= 0) {
      node.extras = editor_.module().storage.edited(
          *node.extras.type(), node.extras,
          [](TableWriter& w) { w.omit({schema::Operator::VT_DEBUG_METADATA_INDEX}); });
    }
    return node;
  }

  Editor& editor_;
  Operator call_;
  GraphId branch_id_;
  const Graph& branch_;
  /// What stands for each of the branch's tensors in the caller.
  std::vector<ValueId> copies_;
};

}  // namespace

bool inline_taken_branch(Editor& editor, Operator op) {
  Forwarder forwarder(editor);
  if (!keeps_its_turn(editor, op.ref()) || !Inliner::apply(editor, op, forwarder)) return false;
  forwarder.finish();
  return true;
}

bool inline_composite(Editor& editor, Operator op) {
  const std::vector<GraphId> callees = op.node().callees();
  Forwarder forwarder(editor);
  if (callees.empty() || !keeps_its_turn(editor, op.ref()) ||
      !Inliner::apply(editor, op, callees.front(), forwarder))
    return false;
  forwarder.finish();
  return true;
}

// A body that never runs has no facts, so nothing else could remove the SHAPE operators in it.
bool skip_idle_loop(Editor& editor, Operator op) {
  const GraphId body = op.node().callees()[1];
  const auto runs_body = [&](const Call& call) { return call.graph == body && call.may_run; };
  if (!editor.effects().is_pure(op.ref()) ||
      std::ranges::any_of(editor.inference().notes().at(op.ref()).calls, runs_body))
    return false;
  const std::vector<Tensor> operands = op.operands();
  const ValueIds results = op.node().results;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!Forwarder::can_forward(op.result(i), operands[i])) return false;
  }
  editor.erase(op);
  Forwarder forwarder(editor);
  for (size_t i = 0; i < results.size(); ++i) forwarder.forward(results[i], operands[i]);
  forwarder.finish();
  return true;
}

}  // namespace shaper
