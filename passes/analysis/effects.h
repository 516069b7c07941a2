#pragma once

#include <vector>

#include "ir/call_graph.h"
#include "ir/module.h"

namespace shaper {

/// Tells which nodes are mere functions of their operands, looking into the subgraphs they call.
class Effects {
 public:
  /// Marks every node.
  Effects(Module& module, const CallGraph& calls);

  /// Sets `Node::touches_state`: whether the node itself reads or writes something that outlives it
  /// (variables, tables, random generators), so that it may be neither moved, merged nor evaluated.
  void mark(NodeRef node);

  /// Two pure nodes of equal operands give equal results. Unknown custom operators are not pure.
  [[nodiscard]] bool is_pure(NodeRef node) const;
  /// Whether a node may go when nothing reads its results.
  [[nodiscard]] bool is_removable(NodeRef node) const;

 private:
  Module& module_;
  std::vector<bool> graph_is_pure_;
};

}  // namespace shaper
