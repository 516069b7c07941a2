#include "passes/edit/wiring.h"

#include "passes/target/versions.h"

namespace shaper {
namespace {

constexpr size_t most_results_checked = 16;

}  // namespace

void complete_operator(Module& module, NodeRef node) {
  for (const ValueId result : module[node].results) {
    if (!result) continue;
    Value& value = module[node.graph][result];
    value.stored_type = value.fact.type;
    value.has_stored_type = true;
  }
  module[node].version = std::max(module[node].version, least_version({module, node}));
}

bool Wiring::wire(const Patch& patch) {
  for (size_t index = 0; index < patch.places_.size(); ++index) {
    const NodeId node(patch.start_->node + index);
    journal_.link(node);
    released_.push_back({.node = ref(node)});
  }
  if (patch.changes_nothing()) return true;
  const Patch::Changes& changes = *patch.changes_;
  for (const auto& [node, revision] : changes.revised) {
    if (!revise(patch, node, revision)) return false;
  }
  for (const NodeId node : changes.erased) erase(node);
  for (const auto& [result, buffer] : changes.stored) {
    detach(result);
    journal_.store(result, buffer);
  }
  if (!changes.inputs.empty()) set_inputs(patch);
  for (const auto& [old, with] : changes.replaced) {
    const bool takes_over = patch.is_new(patch.tensor(resolved(with))) &&
                            !is_constant(patch.module(), graph_[resolved(old)]);
    if (!replace(resolved(old), resolved(with), takes_over)) return false;
  }
  if (!changes.outputs.empty()) set_outputs(patch);
  return true;
}

ValueId Wiring::resolved(ValueId value) const {
  while (successors_.contains(value)) value = successors_.at(value);
  return value;
}

bool Wiring::revise(const Patch& patch, NodeId node, const Node& revision) {
  if (stopwatch_ != nullptr) stopwatch_->note(node);
  const Journal::Revised& step = journal_.revise(node, revision);
  for (const ValueId operand : step.before->node.operands) release(operand, node);
  for (size_t index = 0; index < revision.results.size(); ++index) {
    const ValueId result = revision.results[index];
    if (result && patch.purpose() != Purpose::required &&
        !may_stand_for(graph_[result].fact, step.before->results[index]))
      return false;
  }
  effects_.mark(ref(node));
  complete_operator(patch.module(), ref(node));
  return true;
}

// An output must stay the tensor that it is. Another one may as well if `with` is new: it keeps its
// name, and its readers need not change.
bool Wiring::replace(ValueId old, ValueId with, bool is_new) {
  if (old == with) return true;
  const NodeId producer = graph_[with].producer;
  const bool can_take_over = producer && !graph_[with].is_output() && !graph_[old].is_input;
  if (!graph_[old].is_output() && !(is_new && can_take_over)) {
    redirect(old, with);
    release(old);
    return true;
  }
  if (!can_take_over) return false;
  detach(old);
  journal_.set_result(producer, graph_[with].result_slot, old);
  redirect(with, old);
  return true;
}

void Wiring::redirect(ValueId from, ValueId to) {
  while (!graph_[from].uses.empty()) journal_.set_operand(graph_[from].uses.back(), to);
  successors_[from] = to;
}

// A producer that may stay gets a result that nothing reads, as runtimes need all of them.
void Wiring::detach(ValueId result) {
  const Value& value = graph_[result];
  const NodeId producer = value.producer;
  if (!producer) return;
  if (graph_[producer].results.size() == 1 && effects_.is_removable(ref(producer)))
    return erase(producer);
  const uint32_t slot = value.result_slot;
  const ValueId unread = graph_.add_value({.name = value.name,
                                           .stored = value.stored,
                                           .extras = value.extras,
                                           .stored_type = value.stored_type,
                                           .fact = value.fact});
  journal_.set_result(producer, slot, unread);
  released_.push_back({.node = ref(producer)});
}

void Wiring::set_inputs(const Patch& patch) {
  std::vector<ValueId> inputs = graph_.inputs();
  for (ValueId& input : inputs) {
    if (const auto found = patch.changes_->inputs.find(input);
        found != patch.changes_->inputs.end())
      input = found->second;
  }
  journal_.set_ports(true, std::move(inputs));
}

void Wiring::set_outputs(const Patch& patch) {
  std::vector<ValueId> outputs = graph_.outputs();
  for (const auto& [index, value] : patch.changes_->outputs)
    release(std::exchange(outputs[index], resolved(value)));
  journal_.set_ports(false, std::move(outputs));
}

void Wiring::release(ValueId value, NodeId reader) {
  if (value && graph_[value].producer) released_.push_back({ref(graph_[value].producer), reader});
}

void Wiring::erase(NodeId node, NodeId last_reader) {
  if (stopwatch_ != nullptr) stopwatch_->note(node);
  for (const ValueId operand : graph_[node].operands) release(operand, node);
  journal_.erase(node, last_reader);
}

std::vector<NodeRef> Wiring::sweep() {
  std::vector<NodeRef> wide;
  while (!released_.empty()) {
    const auto [node, reader] = released_.back();
    released_.pop_back();
    if (graph_[node.node].erased) continue;
    if (graph_[node.node].results.size() > most_results_checked) {
      wide.push_back(node);
    } else if (!graph_.has_read_result(node.node) && effects_.is_removable(node)) {
      erase(node.node, reader);
    }
  }
  return wide;
}

}  // namespace shaper
