#include "passes/target/fit.h"

#include <set>

#include "passes/target/tables/common_limits.h"

namespace shaper {
namespace {

/// What a target has against the operators of one subgraph, and where each of them runs.
class Placement {
 public:
  Placement(const Module& module, GraphId graph, const Target& target, Certainty certainty)
      : module_(module),
        graph_(graph),
        table_(target.table()),
        certainty_(certainty),
        is_left_(module[graph].nodes().size()) {
    for (const NodeId node : module[graph].schedule()) {
      const Obstacles all = target.obstacles(at(node));
      is_left_[node.index()] = target.is_delegate() && is_left_to_cpu(all);
      for (const Obstacle& obstacle : all) obstacles_.push_back({{graph, node}, obstacle});
    }
    if (table_ != nullptr && table_->merging && std::ranges::count(is_left_, true) > 0)
      add_lost_results();
    std::erase_if(obstacles_, [&](const Problem& each) {
      return each.obstacle.severity == Severity::wrong && each.obstacle.table == table_ &&
             is_outside(each.node.node);
    });
  }

  /// Without the wrong forms of operators that the delegate does not get.
  [[nodiscard]] const std::vector<Problem>& obstacles() const { return obstacles_; }

  /// Of the one partition that the delegate takes.
  bool is_outside(NodeId node) {
    return table_->takes_one_partition && !partitions().is_in_largest(node, certainty_);
  }

  const Partitions& partitions() {
    if (!partitions_) partitions_.emplace(module_, graph_, is_left_);
    return *partitions_;
  }

 private:
  [[nodiscard]] Operator at(NodeId node) const { return {module_, {graph_, node}}; }

  void add_lost_results() {
    for (const NodeId node : module_[graph_].schedule()) {
      const auto& uses = at(node).result().value().uses;
      if (uses.size() < 2) continue;
      const auto is_inside = [&](const Use& use) { return !is_outside(use.node); };
      const auto* inside = std::ranges::find_if(uses, is_inside);
      const auto is_other = [&](const Use& use) { return use.node != inside->node; };
      if (inside == uses.end() || std::ranges::none_of(uses, is_other) ||
          std::ranges::any_of(uses,
                              [&](const Use& use) { return is_other(use) && is_inside(use); }) ||
          !table_->merging->are_merged(at(node), at(inside->node)))
        continue;
      obstacles_.push_back(
          {{graph_, node},
           {Obstacle::Kind::limit, Severity::wrong, table_, &table_->merging->lost_result}});
    }
  }

  const Module& module_;
  GraphId graph_;
  const TargetTable* table_;
  Certainty certainty_;
  std::vector<bool> is_left_;  ///< By node: a delegate refuses it.
  std::vector<Problem> obstacles_;
  std::optional<Partitions> partitions_;
};

/// Where this is false, no placement finds a wrong form. It spares most graphs all other limits.
bool may_be_misread(const Module& module, GraphId graph, const Target& target) {
  const bool merges = target.table() != nullptr && target.table()->merging;
  return std::ranges::any_of(module[graph].schedule(), [&](NodeId node) {
    const Operator op(module, {graph, node});
    const auto is_merged = [&](const Use& use) {
      return target.table()->merging->are_merged(op, reader_at(op, use));
    };
    const auto& uses = op.result().value().uses;
    return target.may_misread(op) ||
           (merges && uses.size() > 1 && std::ranges::any_of(uses, is_merged));
  });
}

/// A lowering takes such tensors out from between floats.
bool has_lacking_int16(Operator op, const Target& target) {
  const auto is_such = [](Tensor each) {
    return each.is_quantized() && each.type() == TensorType::INT16;
  };
  return !target.has(OpCode::DEQUANTIZE, TensorType::INT16) && limits::any_tensor(is_such)(op);
}

std::string advice_for(Operator op, const Obstacle& obstacle, const Target& target) {
  if (!obstacle.advice().empty()) return std::string(obstacle.advice());
  if (op.is(OpCode::VAR_HANDLE) || op.is(OpCode::READ_VARIABLE) || op.is(OpCode::ASSIGN_VARIABLE))
    return "add --expose_state, which turns the variables into inputs and outputs";
  if (has_lacking_int16(op, target.runtime()))
    return "if an input or output is INT16, add --input_type float32 or --output_type float32";
  const bool lacks_floats = obstacle.kind == Obstacle::Kind::type && data_of(op).is_float();
  if (lacks_floats && !op.is(OpCode::QUANTIZE) && needs_ranges(obstacle.table->precisions.front()))
    return "calibrate the model, and add --quantize static-int8";
  if (obstacle.kind == Obstacle::Kind::type)
    return "convert the model with another type or quantisation";
  if (op.is(OpCode::CUSTOM))
    return "build the runtime with this custom operator, or cut it off with --change_outputs";
  return "cut it off with --change_outputs, and compute it outside the model";
}

void check_subgraph(const Subgraph& subgraph, const Target& target, TargetFindings& found) {
  for (const SubgraphLimit& limit : target.table()->subgraph_limits) {
    if (!limit.is_hit(subgraph)) continue;
    found.obstacles.push_back({.node = {subgraph.id, NodeId{}},
                               .reason = fmt::format("{} {}", target.name(), limit.reason),
                               .advice = std::string(limit.advice)});
  }
}

void check_operators(const Module& module, GraphId graph, const Target& target,
                     TargetFindings& found) {
  Placement placement(module, graph, target, Certainty::possible);
  if (target.is_delegate()) found.partitions += placement.partitions().count();
  std::vector<const Obstacle*> worst_by_node(module[graph].nodes().size());
  for (const auto& [where, obstacle] : placement.obstacles()) {
    const Obstacle*& worst = worst_by_node[where.node.index()];
    if (worst == nullptr || obstacle.severity > worst->severity) worst = &obstacle;
  }
  for (const NodeId node : module[graph].schedule()) {
    const Operator op(module, {graph, node});
    const Obstacle* worst = worst_by_node[node.index()];
    if (worst != nullptr) {
      const Target by = worst->table == target.table() ? target : target.runtime();
      found.obstacles.push_back({.node = op.ref(),
                                 .reason = fmt::format("{} {}", by.name(), worst->reason()),
                                 .advice = advice_for(op, *worst, target),
                                 .falls_back = worst->severity == Severity::slow});
    } else if (placement.is_outside(node) && !widens_half_weights(op)) {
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
  std::set<std::string_view> kernels;
  const CallGraph calls(module);
  for (const GraphId graph : module.graph_ids()) {
    const Subgraph subgraph{.module = module, .id = graph, .calls = calls};
    check_subgraph(subgraph, target, found);
    if (target.is_delegate()) check_subgraph(subgraph, target.runtime(), found);
    check_operators(module, graph, target, found);
    for (const NodeId id : module[graph].schedule()) {
      const Node& node = module[graph][id];
      kernels.insert(kind_of(node));
    }
  }
  module.source->unload();
  found.operators.assign(kernels.begin(), kernels.end());
  return found;
}

std::vector<Problem> find_misreadings(const Module& module, const Target& target,
                                      Certainty certainty) {
  std::vector<Problem> found;
  for (const GraphId graph : module.graph_ids()) {
    if (!may_be_misread(module, graph, target)) continue;
    const Placement placement(module, graph, target, certainty);
    for (const Problem& each : placement.obstacles()) {
      if (each.obstacle.severity == Severity::wrong) found.push_back(each);
    }
  }
  return found;
}

std::optional<Problem> find_erratic_call(const Module& module, const Target& target) {
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : module[graph].schedule()) {
      const Operator op(module, {graph, node});
      if (!is_call(op)) continue;
      for (const Obstacle& obstacle : target.obstacles(op)) {
        if (obstacle.kind == Obstacle::Kind::limit && obstacle.limit->is_erratic)
          return Problem{op.ref(), obstacle};
      }
    }
  }
  return std::nullopt;
}

}  // namespace shaper
