#pragma once

#include <span>
#include <vector>

#include "ir/module.h"
#include "ir/support/diagnostics.h"

namespace shaper {

struct NodeOrigin {
  NodeId made_for;  ///< An original node, which is its own.
  /// Of an original node that an edit has left unread: the one that last read it.
  NodeId absorbed_by{};
};

/// For each node of each graph.
using Origins = std::vector<std::vector<NodeOrigin>>;

Origins unchanged_origins(const Module& module);

struct Compaction {
  bool is_edited = false;
  /// For each graph, how many of its first tensors stay even if unused. None if this is empty.
  std::span<const size_t> kept_tensors{};
  std::vector<GraphId> first{GraphId(0)};  ///< They become the first subgraphs.
};

/// Drops erased nodes and all tensors, buffers and subgraphs that nothing refers to, puts the
/// nodes in an order that runs, and renumbers everything that holds an index. Facts are lost.
/// Memory plans stay only if nothing was edited, and no operator or tensor moves or goes here.
/// `Editor::finish` calls this; it alone also repairs what LiteRT would overwrite.
void compact(Module& module, const Origins& origins, const Compaction& how,
             const Listener& listener);

}  // namespace shaper
