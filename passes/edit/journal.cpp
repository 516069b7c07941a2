#include "passes/edit/journal.h"

namespace shaper {

void Journal::link(NodeId aside) {
  graph().link_operands(aside);
  steps_.emplace_back(Linked{aside});
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the graph.
void Journal::exchange(NodeId node, Node& other) {
  graph().unlink_operands(node);
  std::swap(graph()[node], other);
  graph().link_operands(node);
}

const Journal::Revised& Journal::revise(NodeId node, const Node& revision) {
  auto before = std::make_unique<Revised::Before>();
  before->node = revision;
  for (const ValueId result : revision.results)
    before->results.push_back(result ? graph()[result].fact : Fact{});
  before->notes = inference_.exchange_notes({graph_, node}, {});
  exchange(node, before->node);
  auto& step = std::get<Revised>(steps_.emplace_back(Revised{node, std::move(before)}));
  step.changed_facts = inference_.infer_aside({graph_, node});
  return step;
}

void Journal::erase(NodeId node, NodeId last_reader) {
  Node& erased = graph()[node];
  for (uint32_t slot = 0; slot < erased.operands.size(); ++slot) set_operand({node, slot}, {});
  for (uint32_t slot = 0; slot < erased.results.size(); ++slot) set_result(node, slot, {});
  graph().erase(node);
  steps_.emplace_back(Erased{node, last_reader});
}

void Journal::set_operand(Use use, ValueId value) {
  steps_.emplace_back(OperandSet{use, graph()[use.node].operands[use.slot]});
  graph().set_operand(use.node, use.slot, value);
}

void Journal::set_result(NodeId node, uint32_t slot, ValueId value) {
  steps_.emplace_back(ResultSet{node, slot, graph()[node].results[slot]});
  graph().set_result(node, slot, value);
}

void Journal::store(ValueId value, BufferId buffer) {
  Value& tensor = graph()[value];
  tensor.stored = module_.store(tensor.fact.shape, tensor.stored);
  steps_.emplace_back(Stored{value, std::exchange(tensor.buffer, buffer),
                             std::exchange(tensor.fact.contents, nullptr)});
}

void Journal::set_ports(bool are_inputs, std::vector<ValueId> ports) {
  steps_.emplace_back(
      PortsSet{are_inputs, are_inputs ? graph().inputs() : graph().outputs(), ports});
  are_inputs ? graph().set_inputs(std::move(ports)) : graph().set_outputs(std::move(ports));
}

void Journal::undo(size_t mark) {
  const Overloaded take_back{
      [&](Linked& step) { graph().unlink_operands(step.node); },
      [&](Revised& step) {
        exchange(step.node, step.before->node);
        inference_.exchange_notes({graph_, step.node}, std::move(step.before->notes));
        const ValueIds& results = graph()[step.node].results;
        for (size_t index = 0; index < results.size(); ++index) {
          if (results[index]) graph()[results[index]].fact = step.before->results[index];
        }
      },
      [&](Erased& step) { graph()[step.node].erased = false; },
      [&](OperandSet& step) { graph().set_operand(step.use.node, step.use.slot, step.old); },
      [&](ResultSet& step) { graph().set_result(step.node, step.slot, step.old); },
      [&](Stored& step) {
        graph()[step.value].buffer = step.old;
        graph()[step.value].fact.contents = step.contents;
      },
      [&](PortsSet& step) {
        step.are_inputs ? graph().set_inputs(step.old) : graph().set_outputs(step.old);
      }};
  for (; steps_.size() > mark; steps_.pop_back()) std::visit(take_back, steps_.back());
}

}  // namespace shaper
