#include "passes/lower/new_problems.h"

#include <algorithm>

#include "passes/edit/judge.h"
#include "passes/target/fit.h"

namespace shaper::lower {
namespace {

using Excuse = Inheritance::Excuse;

std::vector<int64_t> sizes_of(Operator op) {
  std::vector<int64_t> sizes;
  for (const TensorList& tensors : {op.operands(), op.results()}) {
    for (const Tensor each : tensors) {
      if (!each) continue;
      for (const Dim size : each.shape().value_or(unknown_dims(1)))
        sizes.push_back(size.number().value_or(-1));
    }
  }
  return sizes;
}

bool are_static(const std::vector<int64_t>& sizes) { return std::ranges::count(sizes, -1) == 0; }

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
    had_.emplace(op.node().inherits_from, Had{obstacle, excuse, sizes_of(op)});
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

Excuse Inheritance::excuse_for(Operator op, const Obstacle& obstacle, bool may_be_resized) const {
  const FileOperatorId origin = op.node().inherits_from;
  if (!is_known_) return origin ? Excuse::full : Excuse::none;
  Excuse best = Excuse::none;
  const std::vector<int64_t> sizes = sizes_of(op);
  const auto [first, last] = had_.equal_range(origin);
  for (const Had& had : std::ranges::subrange(first, last) | std::views::values) {
    if (!is_no_worse(obstacle, had.obstacle)) continue;
    // A composite is misread for its name, whatever its sizes.
    if (obstacle.severity == Severity::wrong && !op.is(OpCode::STABLEHLO_COMPOSITE)) {
      // A form that was wrong at some sizes of a dynamic model need not have been at those in use.
      if (!are_static(had.sizes) && are_static(sizes)) continue;
      // And one may have happened to be right while an axis had just one element.
      const auto stays = [](int64_t old, int64_t now) { return old != 1 || now == 1; };
      if (may_be_resized && !std::ranges::equal(had.sizes, sizes, stays)) {
        best = std::max(best, Excuse::doubtful);
        continue;
      }
    }
    best = std::max(best, had.excuse);
  }
  return best;
}

namespace {

class Finder {
 public:
  Finder(const Module& module, const Target& target, const History& history,
         absl::FunctionRef<const Inheritance&()> inheritance)
      : module_(module), target_(target), history_(history), inheritance_(inheritance) {}

  NewProblems run() {
    for (const auto& [node, obstacle] : find_misreadings(module_, target_)) {
      const Excuse excuse = excuse_for({module_, node}, obstacle);
      if (excuse != Excuse::full) found_.all.push_back({node, obstacle});
      if (excuse == Excuse::none) found_.fatal.push_back({node, obstacle});
    }
    for_each_operator(module_, [&](Operator op) { add_lacks(op); });
    std::ranges::stable_sort(found_.all, {}, &Problem::node);
    return found_.all.empty() || has_never_run() ? NewProblems{} : found_;
  }

 private:
  [[nodiscard]] Excuse excuse_for(Operator op, const Obstacle& obstacle) const {
    if (!op.node().inherits_from) return Excuse::none;
    // A Circle model has never run on LiteRT, and is promised only its meaning on the runtime.
    if (history_.is_converted_to_tflite) {
      if (obstacle.severity == Severity::slow) return Excuse::full;
      return obstacle.table == target_.table() ? Excuse::doubtful : Excuse::none;
    }
    if (obstacle.severity != Severity::wrong && !history_.has_unjudged_changes) return Excuse::full;
    return inheritance_().excuse_for(op, obstacle, history_.has_unjudged_changes);
  }

  /// The forms that are missing or slow.
  void add_lacks(Operator op) {
    const bool judges_all = history_.has_unjudged_changes || history_.is_converted_to_tflite;
    if (op.node().inherits_from && !judges_all) return;
    for (const Obstacle& obstacle : target_.obstacles(op)) {
      // What was asked for under another format may be nothing that this one can hold.
      const bool is_wanted = (op.node().is_asked_for && obstacle.table != nullptr) ||
                             (obstacle.severity == Severity::slow && !history_.has_new_operators);
      if (obstacle.severity != Severity::wrong && !is_wanted &&
          excuse_for(op, obstacle) == Excuse::none)
        found_.all.push_back({op.ref(), obstacle});
    }
  }

  /// A model that the runtime has never loaded, and still does not, is for another one. That does
  /// not go for custom operators, or for what is misread by the builds of the runtime that have it.
  [[nodiscard]] bool has_never_run() const {
    const auto stops_it = [&](Operator op, const Obstacle& obstacle) {
      return obstacle.severity == Severity::missing && obstacle.table != nullptr &&
             !op.is(OpCode::CUSTOM) && excuse_for(op, obstacle) == Excuse::full &&
             !std::ranges::binary_search(found_.all, op.ref(), {}, &Problem::node);
    };
    bool is_stopped = false;
    for_each_operator(module_, [&](Operator op) {
      is_stopped =
          is_stopped || std::ranges::any_of(target_.obstacles(op), std::bind_front(stops_it, op));
    });
    return is_stopped;
  }

  const Module& module_;
  const Target& target_;
  const History& history_;
  absl::FunctionRef<const Inheritance&()> inheritance_;
  NewProblems found_;
};

}  // namespace

NewProblems find_new_problems(const Module& module, const Target& target, const History& history,
                              absl::FunctionRef<const Inheritance&()> inheritance) {
  return Finder(module, target, history, inheritance).run();
}

}  // namespace shaper::lower
