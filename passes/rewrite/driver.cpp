#include "passes/rewrite/driver.h"

#include <algorithm>
#include <array>

#include "ir/validate.h"
#include "passes/edit/ports.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

/// Rewrites that fire more often than this, for each node that there was, undo each other.
constexpr size_t most_firings_per_node = 64;
constexpr size_t firings_watched = 256;
/// One whole-graph pass may enable another, but seldom twice.
constexpr int most_pass_rounds = 3;

/// These change what the graph computes, so each runs once, before all others.
constexpr std::array port_flags{Flag::nchw_to_nhwc_input_shape, Flag::nchw_to_nhwc_output_shape};

bool changes_ports(size_t row) {
  return std::ranges::count(port_flags, static_cast<Flag>(row)) > 0;
}

/// These look for what the file had, and make operators for the others to work on.
constexpr std::array first_flags{Flag::fuse_bcq, Flag::unroll_unidirseqlstm};

/// Whether a visit is too dear to make once for each of the node's operands and results.
bool is_costly(const Node& node) {
  constexpr size_t most_tensors = 16;
  return node.operands.size() + node.results.size() > most_tensors ||
         info(node.code).calls_subgraphs;
}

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

class Driver {
 public:
  Driver(Module& module, Inference& inference, const RewriteOptions& options,
         const Listener& listener)
      : module_(module),
        inference_(inference),
        listener_(listener),
        rewriter_(module, inference, options, listener),
        counts_(rows_.size()) {
    for (const OperatorInfo& about : all_operators()) {
      for (size_t row = 0; row < rows_.size(); ++row) {
        const auto& roots = rows_[row].roots;
        if (options.flags[row] && !rows_[row].is_whole_graph &&
            (roots.empty() || std::ranges::count(roots, about.code) > 0))
          by_root_[row_of(about.code)].push_back(row);
      }
    }
    // Inlining copies a subgraph's nodes once for each call.
    size_t nodes = inference.calls().called_size();
    for (const Graph& graph : module.graphs) nodes += graph.nodes().size();
    cap_ = most_firings_per_node * nodes + firings_watched;
  }

  /// Returns how often each row fired.
  std::vector<size_t> run() {
    listener_.begin("rewriting");
    // What never runs has no facts to prove a change by.
    inference_.for_each_running_graph([&](GraphId graph) { rewrite_graph(graph); });
    rewriter_.finish(listener_);
    return counts_;
  }

 private:
  void rewrite_graph(GraphId id) {
    for (const Flag flag : first_flags) {
      const size_t nodes = module_[id].nodes().size();
      if (!rewriter_.options().has(flag) || !run_pass(static_cast<size_t>(flag), id)) continue;
      cap_ += most_firings_per_node * (module_[id].nodes().size() - nodes);
      module_[id].sort();
    }
    for (const Flag flag : port_flags) {
      if (!rewriter_.options().has(flag)) continue;
      const Side side = flag == Flag::nchw_to_nhwc_input_shape ? Side::inputs : Side::outputs;
      const std::vector<ValueId> old = ports_of(module_[id], side);
      if (!run_pass(static_cast<size_t>(flag), id)) continue;
      note_changed_ports(module_, id, side, old, PortHistory::Change::layout, listener_);
      module_[id].sort();
    }
    for (const NodeId node : std::vector(module_[id].schedule())) {
      if (module_[id][node].erased) continue;
      inference_.worklist().push_for_rewriting({id, node});
      visit({id, node}, true);
    }
    settle();
    for (int round = 0; round < most_pass_rounds && run_passes(id); ++round) {
    }
  }

  void settle() {
    while (!inference_.worklist().empty()) sweep();
  }

  /// False if none of the whole-graph passes changed anything.
  bool run_passes(GraphId id) {
    bool changed = false;
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (!rows_[row].is_whole_graph || !rewriter_.options().flags[row]) continue;
      if (changes_ports(row) || !run_pass(row, id)) continue;
      settle();
      changed = true;
    }
    return changed;
  }

  bool run_pass(size_t row, GraphId id) {
    module_[id].sort();
    const std::vector<NodeId>& schedule = module_[id].schedule();
    const NodeRef first{id, schedule.empty() ? NodeId{} : schedule.front()};
    // Only the port flags have something to say of a graph without operators.
    if (!first.node && !changes_ports(row)) return false;
    rewriter_.begin(first);
    if (!rows_[row].apply(rewriter_, {module_, first})) return false;
    rewriter_.end();
    if (listener_.trace)
      listener_.trace(fmt::format("{}{} changed the graph", locate(module_, id), rows_[row].name));
    fired(row, id);
    return true;
  }

  // Every edit near a wide node or a call queues it again. Until the next sweep, which takes all
  // those edits at once, it keeps its facts: edits preserve values, so they still hold.
  void sweep() {
    Worklist& worklist = inference_.worklist();
    std::set<NodeRef> costly_ones_met;
    std::set<NodeRef> put_off;
    for (size_t done = 0; !worklist.empty(); ++done) {
      listener_.advance("rewriting", done, done + worklist.size());
      const NodeRef ref = worklist.pop();
      const Node& node = module_[ref];
      if (node.erased) continue;
      if (is_costly(node) && !costly_ones_met.insert(ref).second) {
        put_off.insert(ref);
        continue;
      }
      if (!worklist.take_stale(ref) || update_if_it_fits(ref)) visit(ref, false);
    }
    for (const NodeRef node : put_off) worklist.push_for_rewriting(node);
  }

  // Merging two nodes can prove that a branch cannot run. Whether the model can keep out of it is
  // for the inference after the rewrites to say.
  bool update_if_it_fits(NodeRef node) {
    try {
      inference_.update(node);
      return true;
    } catch (const NodeFault&) {
      if (inference_.is_entry(node.graph)) throw;
      return false;
    }
  }

  void visit(NodeRef node, bool only_early) {
    if (rewriter_.sweep(node)) return;
    // Inlining a branch leaves what it does to state as it is.
    if (module_[node].code != OpCode::IF && module_[node].touches_state) return;
    const std::string before = listener_.trace ? describe(module_, node) : "";
    for (const size_t row : by_root_[row_of(module_[node].code)]) {
      if (only_early && !rows_[row].is_early) continue;
      rewriter_.begin(node);
      if (!rows_[row].apply(rewriter_, {module_, node})) continue;
      rewriter_.end();
      // The later rows have yet to see a node that outlives its rewrite.
      inference_.worklist().push_for_rewriting(node);
      if (listener_.trace) listener_.trace(fmt::format("{} rewrote {}", rows_[row].name, before));
      return fired(row, node.graph);
    }
  }

  void fired(size_t row, [[maybe_unused]] GraphId graph) {
    ++counts_[row];
#ifndef NDEBUG
    self_check(rows_[row].name, [&] { validate_edited(module_, graph); });
#endif
    if (++firings_ + firings_watched > cap_) looping_.insert(rows_[row].name);
    if (firings_ > cap_)
      fail<InternalError>("these rewrites undo each other without end: {}",
                          fmt::join(looping_, ", "));
  }

  Module& module_;
  Inference& inference_;
  const Listener& listener_;
  std::span<const Row> rows_ = all_rewrites();
  Rewriter rewriter_;
  std::array<std::vector<size_t>, all_codes.size()> by_root_;
  std::vector<size_t> counts_;
  size_t firings_ = 0;
  size_t cap_ = 0;
  std::set<std::string_view> looping_;
};

}  // namespace

std::vector<size_t> run(Module& module, Inference& inference, const RewriteOptions& options,
                        const Listener& listener) {
  const size_t size_before = estimated_size(module);
  std::vector<size_t> counts = Driver(module, inference, options, listener).run();
  warn_of_growth(size_before, estimated_size(module), counts, listener);
  return counts;
}

}  // namespace shaper::rewrite
