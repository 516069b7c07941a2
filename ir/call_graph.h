#pragma once

#include <cstdint>
#include <vector>

#include "ir/module.h"

namespace shaper {

/// The deepest that subgraphs may call each other.
inline constexpr size_t max_nesting = 256;

/// `root` and all that it calls, at any depth, each once.
std::vector<GraphId> graphs_run_by(const Module& module, GraphId root);

/// Which subgraphs call which.
class CallGraph {
 public:
  /// Refuses a missing subgraph, recursion, and nesting or sharing beyond the limits.
  explicit CallGraph(const Module& module);

  /// Every subgraph, each before those it calls.
  [[nodiscard]] const std::vector<GraphId>& callers_first() const { return order_; }
  [[nodiscard]] bool is_called(GraphId graph) const { return graphs_[graph.index()].callers > 0; }
  /// Whether a user can run it: it is the first subgraph, or a signature's.
  [[nodiscard]] bool is_exposed(GraphId graph) const { return graphs_[graph.index()].exposed; }

  /// The work of running each call once, in tensors and nodes.
  [[nodiscard]] uint64_t called_size() const { return called_size_; }
  /// The most loops that enclose each other.
  [[nodiscard]] size_t loop_depth() const { return loop_depth_; }

 private:
  struct Call {
    GraphId callee;
    bool loops = false;
  };
  struct Entry {
    std::vector<Call> calls;
    size_t callers = 0;
    bool exposed = false;
  };

  void sort(const Module& module);
  void measure(const Module& module);

  std::vector<Entry> graphs_;
  std::vector<GraphId> order_;
  uint64_t called_size_ = 0;
  size_t loop_depth_ = 0;
};

}  // namespace shaper
