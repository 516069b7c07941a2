#include "passes/target/fit.h"

#include <set>

#include "passes/target/table.h"

namespace shaper {
namespace {

/// What a target has against the operators of one subgraph.
struct Placement {
  std::vector<Misreading> obstacles;  ///< In the order of the schedule.
  std::vector<bool> is_left;          ///< By node: a delegate refuses it.
};

Placement place_operators(const Module& module, GraphId graph, const Target& target) {
  Placement placement{.obstacles = {}, .is_left = std::vector<bool>(module[graph].nodes().size())};
  for (const NodeId node : module[graph].schedule()) {
    const Obstacles all = target.obstacles({module, {graph, node}});
    placement.is_left[node.index()] = target.is_delegate() && is_left_to_cpu(all);
    for (const Obstacle& obstacle : all) placement.obstacles.push_back({{graph, node}, obstacle});
  }
  return placement;
}

/// Whether this is a wrong form that the choice of a partition may keep from taking effect.
bool depends_on_partition(const Obstacle& obstacle) {
  return obstacle.severity == Severity::wrong && obstacle.table->takes_one_partition;
}

std::string advice_for(Operator op, const Obstacle& obstacle) {
  if (!obstacle.advice().empty()) return std::string(obstacle.advice());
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

void check_operators(const Module& module, GraphId graph, const Target& target,
                     TargetFindings& found) {
  const Placement placement = place_operators(module, graph, target);
  const Partitions partitions(module, graph, placement.is_left);
  const bool takes_one = target.table()->takes_one_partition;
  if (target.is_delegate()) found.partitions += partitions.count();
  auto next = placement.obstacles.begin();
  for (const NodeId node : module[graph].schedule()) {
    const Operator op(module, {graph, node});
    const bool is_outside = takes_one && !partitions.is_in_largest(node, Certainty::possible);
    const Obstacle* worst = nullptr;
    for (; next != placement.obstacles.end() && next->node.node == node; ++next) {
      if (is_outside && depends_on_partition(next->obstacle)) continue;
      if (worst == nullptr || next->obstacle.severity > worst->severity) worst = &next->obstacle;
    }
    if (worst != nullptr) {
      const Target by = worst->table == target.table() ? target : target.runtime();
      found.obstacles.push_back({.node = op.ref(),
                                 .reason = fmt::format("{} {}", by.name(), worst->reason()),
                                 .advice = advice_for(op, *worst),
                                 .falls_back = worst->severity == Severity::slow});
    } else if (is_outside && !widens_half_weights(op)) {
      found.obstacles.push_back({.node = op.ref(),
                                 .reason = target.name() + " takes only its largest partition",
                                 .advice = "remove the operators that divide the model",
                                 .falls_back = true});
    }
  }
}

}  // namespace

TargetFindings check_fit(const Module& module, const Target& target) {
  TargetFindings found{.name = target.name(), .is_delegate = target.is_delegate()};
  std::set<std::string> kernels;
  const CallGraph calls(module);
  for (const GraphId graph : module.graph_ids()) {
    check_subgraph({.module = module, .id = graph, .calls = calls}, target.runtime(), found);
    check_operators(module, graph, target, found);
    for (const NodeId id : module[graph].schedule()) {
      const Node& node = module[graph][id];
      kernels.emplace(node.code == OpCode::CUSTOM ? node.custom_name : info(node.code).name);
    }
  }
  found.operators.assign(kernels.begin(), kernels.end());
  return found;
}

std::vector<Misreading> find_misreadings(const Module& module, const Target& target,
                                         Certainty certainty) {
  std::vector<Misreading> found;
  for (const GraphId graph : module.graph_ids()) {
    const Placement placement = place_operators(module, graph, target);
    std::optional<Partitions> partitions;
    for (const Misreading& each : placement.obstacles) {
      if (each.obstacle.severity != Severity::wrong) continue;
      if (depends_on_partition(each.obstacle)) {
        if (!partitions) partitions.emplace(module, graph, placement.is_left);
        if (!partitions->is_in_largest(each.node.node, certainty)) continue;
      }
      found.push_back(each);
    }
  }
  return found;
}

}  // namespace shaper
