#include "passes/lower/new_problems.h"

#include <algorithm>

#include "passes/edit/judge.h"
#include "passes/target/fit.h"

namespace shaper::lower {
namespace {

using Excuse = Inheritance::Excuse;

bool has_static_shapes(Operator op) {
  const auto is_fixed = [](Tensor each) { return !each || is_static(each.shape()); };
  return std::ranges::all_of(op.operands(), is_fixed) &&
         std::ranges::all_of(op.results(), is_fixed);
}

void for_each_operator(const Module& module, absl::FunctionRef<void(Operator)> visit) {
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : module[graph].schedule()) visit({module, {graph, node}});
  }
}

}  // namespace

void number_file_operators(Module& module) {
  size_t count = 0;
  for (Graph& graph : module.graphs) {
    for (const NodeId node : graph.node_ids()) graph[node].inherits_from = FileOperatorId(count++);
  }
}

Inheritance::Inheritance(const Module& original, const Target& target) : is_known_(true) {
  const auto note = [&](Operator op, const Obstacle& obstacle, Excuse excuse) {
    had_.emplace(op.node().inherits_from, Had{obstacle, excuse, has_static_shapes(op)});
  };
  for_each_operator(original, [&](Operator op) {
    for (const Obstacle& obstacle : target.obstacles(op)) {
      if (obstacle.severity != Severity::wrong) note(op, obstacle, Excuse::full);
    }
  });
  for (const auto& [node, obstacle] : find_misreadings(original, target, Certainty::certain))
    note({original, node}, obstacle, Excuse::full);
  for (const auto& [node, obstacle] : find_misreadings(original, target, Certainty::possible))
    note({original, node}, obstacle, Excuse::doubtful);
}

Excuse Inheritance::excuse_for(Operator op, const Obstacle& obstacle) const {
  const FileOperatorId origin = op.node().inherits_from;
  if (!is_known_) return origin ? Excuse::full : Excuse::none;
  Excuse best = Excuse::none;
  const auto [first, last] = had_.equal_range(origin);
  for (const Had& had : std::ranges::subrange(first, last) | std::views::values) {
    // A form that was wrong at some sizes of a dynamic model need not have been at those in use.
    const bool is_settled_now =
        obstacle.severity == Severity::wrong && !had.was_static && has_static_shapes(op);
    if (is_no_worse(obstacle, had.obstacle) && !is_settled_now) best = std::max(best, had.excuse);
  }
  return best;
}

NewProblems find_new_problems(const Module& module, const Target& target, const History& history,
                              absl::FunctionRef<const Inheritance&()> inheritance) {
  const auto excuse_for = [&](Operator op, const Obstacle& obstacle) {
    if (!op.node().inherits_from) return Excuse::none;
    // A Circle model has never run on LiteRT, and is promised only its meaning on the runtime.
    if (history.is_converted_to_tflite) {
      if (obstacle.severity == Severity::slow) return Excuse::full;
      return obstacle.table == target.table() ? Excuse::doubtful : Excuse::none;
    }
    if (obstacle.severity != Severity::wrong && !history.has_unjudged_changes) return Excuse::full;
    return inheritance().excuse_for(op, obstacle);
  };

  NewProblems found;
  for (const auto& [node, obstacle] : find_misreadings(module, target)) {
    const Excuse excuse = excuse_for({module, node}, obstacle);
    if (excuse != Excuse::full) found.all.push_back({node, obstacle});
    if (excuse == Excuse::none) found.fatal.push_back({node, obstacle});
  }
  const bool judges_all = history.has_unjudged_changes || history.is_converted_to_tflite;
  for_each_operator(module, [&](Operator op) {
    if (op.node().inherits_from && !judges_all) return;
    for (const Obstacle& obstacle : target.obstacles(op)) {
      // What was asked for under another format may be nothing that this one can hold.
      const bool is_wanted = (op.node().is_asked_for && obstacle.table != nullptr) ||
                             (obstacle.severity == Severity::slow && !history.has_new_operators);
      if (obstacle.severity != Severity::wrong && !is_wanted &&
          excuse_for(op, obstacle) == Excuse::none)
        found.all.push_back({op.ref(), obstacle});
    }
  });
  std::ranges::stable_sort(found.all, {}, &Problem::node);

  // A model that the runtime has never loaded, and still does not, is for another one. That does
  // not go for custom operators, or for what is misread by the builds of the runtime that have it.
  bool never_ran = false;
  const auto stops_it = [&](Operator op, const Obstacle& obstacle) {
    return obstacle.severity == Severity::missing && obstacle.table != nullptr &&
           !op.is(OpCode::CUSTOM) && excuse_for(op, obstacle) == Excuse::full &&
           !std::ranges::binary_search(found.all, op.ref(), {}, &Problem::node);
  };
  if (found.all.empty()) return found;
  for_each_operator(module, [&](Operator op) {
    never_ran =
        never_ran || std::ranges::any_of(target.obstacles(op), std::bind_front(stops_it, op));
  });
  if (never_ran) return {};
  return found;
}

}  // namespace shaper::lower
