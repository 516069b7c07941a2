#include "passes/lower/lowering.h"

namespace shaper {
namespace {

/// Lowerings that apply more often than this, for each operator that there was, go round in
/// circles.
constexpr size_t most_lowerings_per_node = 256;

bool may_lower(const Lowering& lowering, OpCode code, bool only_early) {
  return (!only_early || lowering.kind == Lowering::Kind::early) &&
         (lowering.roots.empty() || std::ranges::count(lowering.roots, code) > 0);
}

class Lowerer {
 public:
  Lowerer(Editor& editor, bool only_early, const Listener& listener)
      : editor_(editor), module_(editor.module()), only_early_(only_early), listener_(listener) {
    size_t nodes = editor.inference().calls().called_size();
    for (const Graph& graph : module_.graphs) nodes += graph.nodes().size();
    steps_left_ = most_lowerings_per_node * nodes;
  }

  std::vector<size_t> run() {
    editor_.inference().for_each_running_graph([&](GraphId graph) { lower_graph(graph); });
    editor_.finish(listener_);
    return counts_;
  }

 private:
  void lower_graph(GraphId graph) {
    Worklist& worklist = editor_.inference().worklist();
    for (const NodeId node : module_[graph].schedule()) worklist.push_for_rewriting({graph, node});
    // Lowerings keep shapes and values, so the facts of the readers still hold.
    while (!worklist.empty()) {
      const Operator op(module_, worklist.pop());
      if (op.node().erased || editor_.sweep(op.ref())) continue;
      if (const auto obstacle = editor_.target().obstacle(op)) lower_operator(op, *obstacle);
    }
  }

  void lower_operator(Operator op, const Obstacle& obstacle) {
    const std::string before = listener_.trace ? describe(module_, op.ref()) : "";
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (!may_lower(rows_[row], op.code(), only_early_)) continue;
      editor_.begin(op.ref());
      if (!rows_[row].apply(editor_, op, obstacle)) continue;
      editor_.end();
      if (listener_.trace) listener_.trace(fmt::format("{} lowered {}", rows_[row].name, before));
      if (counts_[row]++ == 0 && rows_[row].kind == Lowering::Kind::approximate)
        listener_.warn(fmt::format("the lowering {} is an approximation: {}", rows_[row].name,
                                   rows_[row].summary));
      if (steps_left_-- == 0)
        fail<InternalError>("the lowering {} applies without end", rows_[row].name);
      return;
    }
  }

  Editor& editor_;
  Module& module_;
  bool only_early_;
  const Listener& listener_;
  std::span<const Lowering> rows_ = all_lowerings();
  std::vector<size_t> counts_ = std::vector<size_t>(rows_.size());
  size_t steps_left_ = 0;
};

}  // namespace

std::span<const Lowering> all_lowerings() {
  using enum OpCode;
  static const std::vector<Lowering> rows{
#define LOWERING(name, kind, summary, ...) \
  {#name, Lowering::Kind::kind, summary, {__VA_ARGS__}, lower_##name},
#include "passes/lower/lowerings.def"
#undef LOWERING
  };
  return rows;
}

bool needs_lowering(const Module& module, const Target& target, bool only_early) {
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : module[graph].schedule()) {
      const Operator op(module, {graph, node});
      const auto is_for_it = [&](const Lowering& row) {
        return may_lower(row, op.code(), only_early);
      };
      if (target.obstacle(op) && std::ranges::any_of(all_lowerings(), is_for_it)) return true;
    }
  }
  return false;
}

std::vector<size_t> lower(Editor& editor, bool only_early, const Listener& listener) {
  listener.begin("lowering");
  return Lowerer(editor, only_early, listener).run();
}

}  // namespace shaper
