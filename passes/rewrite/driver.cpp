#include "passes/rewrite/driver.h"

#include <algorithm>

#include "passes/lower/lowering.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

/// One whole-graph pass may enable another, but seldom twice.
constexpr int most_pass_rounds = 3;

/// Growth by fewer bytes than this is worth no warning, however small the model.
constexpr size_t least_growth_reported = size_t{1} << 15U;

/// About the size of the model as a file.
size_t estimated_size(const Module& module) {
  constexpr size_t bytes_per_table = 64;
  size_t size = 0;
  for (const Buffer& buffer : module.buffers) size += buffer.data.size();
  for (const Graph& graph : module.graphs)
    size += bytes_per_table * (graph.values().size() + graph.nodes().size());
  return size;
}

void warn_of_growth(size_t before, size_t after, const std::vector<size_t>& counts,
                    const Listener& listener) {
  if (after < before + std::max(before / 10, least_growth_reported)) return;
  std::string hints;
  for (const Flag flag : {Flag::fold_dequantize, Flag::fold_densify, Flag::fold_sparse_to_dense}) {
    const auto row = static_cast<size_t>(flag);
    if (counts[row] > 0)
      hints +=
          fmt::format("\n  hint: --{}=false keeps such constants small", all_rewrites()[row].name);
  }
  listener.warn(fmt::format("the rewrites make the model larger, from about {} to {} kB{}",
                            before / 1000, after / 1000, hints));
}

/// To lower the very operator that a rewrite makes would undo it.
bool lower_unless_lacking(Editor& editor, const Objections& objections) {
  const auto is_lacking = [](const Objection& each) {
    return each.is_new_kind && each.obstacle.kind == Obstacle::Kind::no_kernel;
  };
  return std::ranges::none_of(objections, is_lacking) &&
         lower::lower_within_patch(editor, objections);
}

class Run {
 public:
  explicit Run(Rewriter& editor)
      : editor_(editor),
        module_(editor.module()),
        options_(editor.options()),
        listener_(editor.listener()),
        driver_(editor, "rewriting", rows_.size(), listener_) {
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (options_.flags[row] && rows_[row].pass == nullptr) waiting_.push_back(row);
    }
    admit_rows();
  }

  [[nodiscard]] const std::vector<size_t>& counts() const { return driver_.counts(); }

  void rewrite_graph(GraphId id) {
    const size_t nodes = module_[id].nodes().size();
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (rows_[row].is_early) run_pass(row, id);
    }
    driver_.allow_for(module_[id].nodes().size() - nodes);
    module_[id].sort();
    for (const NodeId node : std::vector(module_[id].schedule())) {
      editor_.inference().worklist().push_for_rewriting({id, node});
      if (!module_[id][node].erased && !editor_.sweep({id, node}))
        visit({module_, {id, node}}, true);
    }
    settle();
    for (int round = 0; round < most_pass_rounds && run_late_passes(id); ++round) {
    }
  }

 private:
  /// Sets the budget for this row, and gives its purpose.
  Purpose turn_to(size_t row) {
    editor_.budget().keep_shared_weights(options_.unnamed[row]);
    if (options_.requested[row]) return Purpose::requested;
    return options_.preset[row] ? Purpose::preset : Purpose::optional;
  }

  /// A row waits until the model has an operator that it needs.
  void admit_rows() {
    known_kinds_ = editor_.kinds();
    const auto is_known = [&](OpCode code) { return known_kinds_[row_of(code)]; };
    std::erase_if(waiting_, [&](size_t row) {
      const bool may_apply =
          rows_[row].needs.empty() || std::ranges::any_of(rows_[row].needs, is_known);
      if (may_apply) driver_.add_row(row, rows_[row]);
      return may_apply;
    });
  }

  void fired(size_t row, GraphId graph) {
    driver_.fired(row, rows_[row], graph);
    if (editor_.kinds() != known_kinds_) admit_rows();
  }

  void settle() {
    driver_.settle([&](Operator op) { visit(op, false); });
  }

  /// False if none changed anything.
  bool run_late_passes(GraphId id) {
    bool changed = false;
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (rows_[row].is_early || !run_pass(row, id)) continue;
      settle();
      changed = true;
    }
    return changed;
  }

  bool run_pass(size_t row, GraphId id) {
    if (rows_[row].pass == nullptr || !options_.flags[row]) return false;
    module_[id].sort();
    if (!rows_[row].pass({.editor = editor_, .id = id, .purpose = turn_to(row)})) return false;
    if (listener_.trace)
      listener_.trace(fmt::format("{}{} changed the graph", locate(module_, id), rows_[row].name));
    fired(row, id);
    return true;
  }

  void visit(Operator op, bool only_early) {
    // Inlining a branch leaves what it does to state as it is.
    if (!op.is(OpCode::IF) && op.node().touches_state) return;
    const std::string before = listener_.trace ? describe(module_, op.ref()) : "";
    Patch patch(editor_, op, Purpose::optional);
    for (const size_t row : driver_.rows_for(op)) {
      if (only_early && !rows_[row].is_early) continue;
      patch.restart(op, turn_to(row));
      if (!try_to_build(rows_[row].build, patch, op) || !apply(patch, row, op, before)) continue;
      // The later rows have yet to see a node that outlives its rewrite.
      editor_.inference().worklist().push_for_rewriting(op.ref());
      if (listener_.trace) listener_.trace(fmt::format("{} rewrote {}", rows_[row].name, before));
      return fired(row, op.ref().graph);
    }
  }

  [[gnu::noinline]] bool apply(Patch& patch, size_t row, Operator op, std::string_view subject) {
    // A fold, a resolved operator and what is asked for by name are worth a lowering. That may
    // bring back what the rewrite took away, so each operator has just one such chance.
    const NodeRef origin = editor_.origin(op.ref());
    const bool may_lower = (patch.makes_constants() || op.is(OpCode::CUSTOM) ||
                            patch.purpose() == Purpose::requested) &&
                           !lowered_for_.contains(origin);
    const Verdict verdict = editor_.apply(patch, may_lower ? lower_unless_lacking : nullptr);
    if (may_lower && !verdict.refused.empty()) {
      lowered_for_.insert(origin);
      for (const Objection& each : verdict.refused)
        lowered_for_.insert(editor_.origin({origin.graph, each.place}));
    }
    if (listener_.trace && !verdict && !verdict.refused.empty()) {
      listener_.trace(fmt::format("{} left {} as it is, since {}", rows_[row].name, subject,
                                  to_string(verdict.refused.front().obstacle)));
    }
    if (listener_.trace && verdict.slowdown) {
      listener_.trace(fmt::format("{} left {} as it is, since its time would go {}",
                                  rows_[row].name, subject, to_string(*verdict.slowdown)));
    }
    return verdict.is_applied;
  }

  Rewriter& editor_;
  Module& module_;
  const RewriteOptions& options_;
  const Listener& listener_;
  std::span<const Row> rows_ = all_rewrites();
  Driver driver_;
  std::vector<size_t> waiting_;
  std::bitset<all_codes.size()> known_kinds_;
  NodeSet lowered_for_;
};

}  // namespace

std::vector<size_t> run(Module& module, Inference& inference, const Target& target,
                        const RewriteOptions& options, const Listener& listener) {
  const size_t size_before = estimated_size(module);
  Rewriter editor(module, inference, target, options, listener);
  Run run(editor);
  // What never runs has no facts to prove a change by.
  inference.for_each_running_graph([&](GraphId graph) { run.rewrite_graph(graph); });
  editor.finish(listener);
  warn_of_growth(size_before, estimated_size(module), run.counts(), listener);
  return run.counts();
}

}  // namespace shaper::rewrite
