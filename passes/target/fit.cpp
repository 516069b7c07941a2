#include "passes/target/fit.h"

#include <set>

#include "passes/target/table.h"

namespace shaper {
namespace {

/// The delegate takes all that it can, then the CPU all that it can, and so on. Even turns are the
/// delegate's.
size_t count_partitions(const Graph& graph, const std::vector<bool>& is_left) {
  std::vector<size_t> turns(graph.nodes().size());
  std::set<size_t> delegated;
  for (const NodeId id : graph.schedule()) {
    size_t turn = 0;
    for (const ValueId operand : graph[id].operands) {
      if (operand && graph[operand].producer)
        turn = std::max(turn, turns[graph[operand].producer.index()]);
    }
    if ((turn % 2 == 1) != is_left[id.index()]) ++turn;
    turns[id.index()] = turn;
    if (!is_left[id.index()]) delegated.insert(turn);
  }
  return delegated.size();
}

std::string advice_for(Operator op, const Obstacle& obstacle) {
  if (!obstacle.advice.empty()) return obstacle.advice;
  if (obstacle.kind == Obstacle::Kind::type)
    return "convert the model with another type or quantisation";
  if (op.is(OpCode::CUSTOM))
    return "build the runtime with this custom operator, or cut it off with --change_outputs";
  return "cut it off with --change_outputs, and compute it outside the model";
}

void check_subgraph(const Subgraph& subgraph, const Target& runtime, TargetFindings& found) {
  for (const SubgraphLimit& limit : runtime.table()->subgraph_limits) {
    if (!limit.is_hit(subgraph)) continue;
    found.obstacles.push_back({.node = {subgraph.id, NodeId{}},
                               .reason = fmt::format("{} {}", runtime.name(), limit.reason),
                               .advice = std::string(limit.advice)});
  }
}

}  // namespace

TargetFindings check_fit(const Module& module, const Target& target) {
  TargetFindings found{.name = target.name(), .is_delegate = target.is_delegate()};
  const Target runtime = target.runtime();
  std::set<std::string> kernels;
  const CallGraph calls(module);
  for (const GraphId graph : module.graph_ids()) {
    check_subgraph({.module = module, .id = graph, .calls = calls}, runtime, found);
    std::vector<bool> is_left(module[graph].nodes().size());
    for (const NodeId node : module[graph].schedule()) {
      const Operator op(module, {graph, node});
      kernels.emplace(op.is(OpCode::CUSTOM) ? op.node().custom_name : info(op.code()).name);
      const auto obstacle = target.obstacle(op);
      if (!obstacle) continue;
      is_left[node.index()] = true;
      const auto fatal = target.is_delegate() ? runtime.obstacle(op) : obstacle;
      found.obstacles.push_back(
          {.node = op.ref(),
           .reason = (fatal ? runtime : target).name() + " " + fatal.value_or(*obstacle).reason,
           .advice = advice_for(op, fatal.value_or(*obstacle)),
           .falls_back = !fatal});
    }
    if (target.is_delegate()) found.partitions += count_partitions(module[graph], is_left);
  }
  found.operators.assign(kernels.begin(), kernels.end());
  return found;
}

}  // namespace shaper
