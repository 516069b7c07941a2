#include "ir/call_graph.h"

#include <algorithm>
#include <unordered_set>

#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

/// Each call is inferred with its own operands. This is how much larger than the model itself, or
/// than a million tensors and nodes, that work may be.
constexpr uint64_t max_expansion = 16;
constexpr uint64_t small_model = 1'000'000;

}  // namespace

CallGraph::CallGraph(const Module& module) : graphs_(module.graphs.size()) {
  graphs_[0].exposed = true;
  for (const Signature& signature : module.signatures)
    graphs_[signature.graph.index()].exposed = true;
  for (const GraphId id : module.graph_ids()) {
    for (const NodeId node_id : module[id].callers()) {
      const Node& node = module[id][node_id];
      if (node.erased) continue;
      for (const GraphId callee : node.callees()) {
        if (callee.index() >= graphs_.size()) {
          fail_at(locus_of(module, {id, node_id}),
                  "{}: subgraph {} does not exist; the model has {}",
                  describe(module, {id, node_id}), static_cast<int32_t>(callee.index()),
                  counted(graphs_.size(), "subgraph"));
        }
        const bool loops = node.code == OpCode::WHILE || node.code == OpCode::STABLEHLO_WHILE;
        graphs_[id.index()].calls.push_back({.callee = callee, .loops = loops});
        ++graphs_[callee.index()].callers;
      }
    }
  }
  sort(module);
  measure(module);
}

void CallGraph::sort(const Module& module) {
  std::vector<size_t> waiting(graphs_.size());
  std::ranges::transform(graphs_, waiting.begin(), &Entry::callers);
  std::ranges::copy_if(module.graph_ids(), std::back_inserter(order_),
                       [this](GraphId id) { return !is_called(id); });
  for (size_t next = 0; next < order_.size(); ++next) {
    for (const Call& call : graphs_[order_[next].index()].calls) {
      if (--waiting[call.callee.index()] == 0) order_.push_back(call.callee);
    }
  }
  if (order_.size() == graphs_.size()) return;

  // Every subgraph that is left has a caller that is left, so walking back ends on the cycle.
  std::vector<size_t> caller(graphs_.size());
  size_t at = 0;
  for (size_t i = 0; i < graphs_.size(); ++i) {
    if (waiting[i] == 0) continue;
    at = i;
    for (const Call& call : graphs_[i].calls) caller[call.callee.index()] = i;
  }
  for (size_t step = 0; step < graphs_.size(); ++step) at = caller[at];
  fail("subgraph {} is recursive: it calls itself, or a subgraph that calls it", at);
}

void CallGraph::measure(const Module& module) {
  struct Measure {
    uint64_t size = 0;
    size_t nesting = 0;
    size_t loops = 0;
  };
  const auto own_size = [](const Graph& g) { return 1 + g.nodes().size() + g.values().size(); };
  uint64_t model_size = 0;
  for (const Graph& graph : module.graphs) model_size += own_size(graph);
  const uint64_t limit = std::max(max_expansion * model_size, small_model);

  std::vector<Measure> measures(graphs_.size());
  for (const GraphId id : order_ | std::views::reverse) {
    Measure& measure = measures[id.index()];
    for (const Call& call : graphs_[id.index()].calls) {
      const Measure& inner = measures[call.callee.index()];
      measure.size += inner.size;
      measure.nesting = std::max(measure.nesting, inner.nesting + 1);
      measure.loops = std::max(measure.loops, inner.loops + (call.loops ? 1 : 0));
    }
    if (!is_called(id)) called_size_ += measure.size;
    if (measure.nesting > max_nesting)
      fail("subgraphs nest deeper than the limit of {}", max_nesting);
    if (std::max(measure.size, called_size_) > limit) {
      fail(
          "the subgraphs call each other too often: unfolded, they pass the limit of {} tensors "
          "and operators",
          limit);
    }
    measure.size += own_size(module[id]);
    loop_depth_ = std::max(loop_depth_, measure.loops);
  }
}

std::vector<GraphId> graphs_run_by(const Module& module, GraphId root) {
  std::vector found{root};
  std::unordered_set seen{root.index()};
  for (size_t next = 0; next < found.size(); ++next) {
    const Graph& graph = module[found[next]];
    for (const NodeId node : graph.callers()) {
      for (const GraphId callee : graph[node].callees()) {
        if (seen.insert(callee.index()).second) found.push_back(callee);
      }
    }
  }
  return found;
}

}  // namespace shaper
