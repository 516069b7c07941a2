#include "passes/rewrite/driver.h"

#include <algorithm>
#include <array>

#include "ir/validate.h"
#include "passes/edit/compact.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

/// Rewrites that fire more often than this, for each node that there was, undo each other.
constexpr size_t most_firings_per_node = 64;
constexpr size_t firings_watched = 256;

class Driver {
 public:
  Driver(Module& module, Inference& inference, const RewriteOptions& options,
         const Listener& listener)
      : module_(module),
        listener_(listener),
        rewriter_(module, inference, options),
        counts_(rows_.size()) {
    for (const OperatorInfo& about : all_operators()) {
      for (size_t row = 0; row < rows_.size(); ++row) {
        const auto& roots = rows_[row].roots;
        if (options.flags[row] && (roots.empty() || std::ranges::count(roots, about.code) > 0))
          by_root_[row_of(about.code)].push_back(row);
      }
    }
    // Inlining copies a subgraph's nodes once for each call.
    size_t nodes = CallGraph(module).called_size();
    for (const Graph& graph : module.graphs) nodes += graph.nodes().size();
    cap_ = most_firings_per_node * nodes + firings_watched;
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
      rewriter_.inference().worklist().push_for_rewriting(node);
      if (listener_.trace) listener_.trace(fmt::format("{} rewrote {}", rows_[row].name, before));
      return fired(row, node.graph);
    }
  }

  [[nodiscard]] const Origins& origins() const { return rewriter_.origins(); }
  [[nodiscard]] const std::vector<size_t>& counts() const { return counts_; }
  [[nodiscard]] bool has_fired() const { return firings_ > 0; }

 private:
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
  Driver driver(module, inference, options, listener);
  inference.refine([&](NodeRef node) { driver.visit(node, true); },
                   [&](NodeRef node) { driver.visit(node, false); });
  module.adopt_facts();
  compact(module, driver.origins(), driver.has_fired(), listener);
  return driver.counts();
}

}  // namespace shaper::rewrite
