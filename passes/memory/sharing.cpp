#include "passes/memory/sharing.h"

#include <algorithm>

namespace shaper::memory {
namespace {

constexpr uint32_t no_occupant = UINT32_MAX;

/// Whether the two can be one buffer. A tensor that nothing writes keeps its own.
bool fills_same_bytes(Tensor operand, Tensor result) {
  return operand && result && operand.is_computed() && arena_bytes(operand) > 0 &&
         arena_bytes(result) > 0 && byte_width(result.type()) > 0 &&
         byte_width(operand.type()) == byte_width(result.type()) &&
         element_count(operand.value().fact.shape) == element_count(result.value().fact.shape);
}

}  // namespace

std::vector<ValueId> viewed_tensors(const Module& module) {
  const Graph& graph = module[GraphId(0)];
  std::vector<ValueId> roots;
  std::ranges::copy(graph.value_ids(), std::back_inserter(roots));
  for (const NodeId node : graph.schedule()) {
    const Operator op(module, {GraphId(0), node});
    if (op.has(Trait::view) && fills_same_bytes(op.operand(0), op.result()))
      roots[op.result().id().index()] = roots[op.operand(0).id().index()];
  }
  return roots;
}

ValueIds overwritable_operands(Operator op) {
  ValueIds found;
  // ADD_N clears its result first. A custom kernel may do anything.
  if (!op.has(Trait::elementwise) || op.is(OpCode::ADD_N) || op.is(OpCode::CUSTOM)) return found;
  for (const Tensor operand : op.operands()) {
    if (fills_same_bytes(operand, op.result())) found.push_back(operand.id());
  }
  return found;
}

SharedOccupants share_bytes(const Module& module, const Timeline& timeline) {
  const Graph& graph = module[GraphId(0)];
  std::vector<ValueId> roots = viewed_tensors(module);
  std::vector<Occupant> spans(roots.size(), {.first = UINT32_MAX});
  std::vector<bool> is_returned(roots.size());
  const auto join = [&](ValueId root, const Occupant& more) {
    Occupant& span = spans[root.index()];
    span = {more.bytes, std::min(span.first, more.first), std::max(span.last, more.last)};
  };
  const auto is_in_main = [&](size_t i) {
    return i < timeline.tensors.size() && timeline.tensors[i].graph.index() == 0;
  };
  for (size_t i = 0; is_in_main(i); ++i)
    join(roots[timeline.tensors[i].value.index()], timeline.occupants[i]);
  for (const ValueId output : graph.outputs()) is_returned[roots[output.index()].index()] = true;

  const auto owner = [&](ValueId value) { return roots[roots[value.index()].index()]; };
  for (const NodeId node : graph.schedule()) {
    const Operator op(module, {GraphId(0), node});
    for (const ValueId operand : overwritable_operands(op)) {
      const ValueId root = owner(operand);
      const ValueId result = op.result().id();
      if (is_returned[root.index()] || spans[root.index()].last != spans[result.index()].first)
        continue;
      join(root, spans[result.index()]);
      is_returned[root.index()] = is_returned[result.index()];
      roots[result.index()] = root;
      break;
    }
  }

  SharedOccupants shared;
  std::vector<uint32_t> index_of_root(roots.size(), no_occupant);
  for (size_t i = 0; i < timeline.occupants.size(); ++i) {
    const ValueId root = is_in_main(i) ? owner(timeline.tensors[i].value) : ValueId{};
    uint32_t unshared = no_occupant;
    uint32_t& index = root ? index_of_root[root.index()] : unshared;
    if (index == no_occupant) {
      index = static_cast<uint32_t>(shared.merged.size());
      shared.merged.push_back(root ? spans[root.index()] : timeline.occupants[i]);
    }
    shared.index.push_back(index);
  }
  return shared;
}

}  // namespace shaper::memory
