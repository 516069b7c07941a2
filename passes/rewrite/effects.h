#pragma once

#include <vector>

#include "ir/module.h"

namespace shaper::rewrite {

/// Whether a node itself reads or writes something that outlives it, so that it may be neither
/// moved, merged nor evaluated: variables, tables and random generators.
bool touches_state(const Graph& graph, const Node& node);

/// Tells which nodes are mere functions of their operands, looking into the subgraphs they call.
class Effects {
 public:
  explicit Effects(const Module& module);

  /// Two pure nodes of equal operands give equal results. Unknown custom operators are not pure.
  [[nodiscard]] bool is_pure(NodeRef node) const;
  /// Whether a node may go when nothing reads its results.
  [[nodiscard]] bool is_removable(NodeRef node) const;

 private:
  const Module& module_;
  std::vector<bool> graph_is_pure_;
};

}  // namespace shaper::rewrite
