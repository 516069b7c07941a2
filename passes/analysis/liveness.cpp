#include "passes/analysis/liveness.h"

namespace shaper {

std::vector<Lifetime> lifetimes(const Graph& graph, std::span<const NodeId> order) {
  std::vector<Lifetime> all(graph.values().size());
  for (const ValueId input : graph.inputs()) all[input.index()].value = input;
  for (uint32_t place = 0; place < order.size(); ++place) {
    const Node& node = graph[order[place]];
    for (const ValueId operand : node.operands) {
      if (operand) all[operand.index()].last = place;
    }
    for (const ValueId result : node.results) {
      if (result) all[result.index()] = {.value = result, .first = place, .last = place};
    }
  }
  for (const ValueId output : graph.outputs())
    all[output.index()].last = order.empty() ? 0 : static_cast<uint32_t>(order.size() - 1);
  std::erase_if(
      all, [&](const Lifetime& each) { return !each.value || graph[each.value].is_variable(); });
  return all;
}

}  // namespace shaper
