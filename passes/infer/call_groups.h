#pragma once

#include <map>
#include <set>
#include <vector>

#include "ir/call_graph.h"

namespace shaper {

/// The called subgraphs, in groups that share no callee and no calling node. What inference leaves
/// in one group's values is independent of the others, so each is brought up to date on its own.
class CallGroups {
 public:
  struct Group {
    std::vector<NodeRef> callers;  ///< Those in entry graphs.
    std::vector<GraphId> graphs;   ///< Each before those it calls.
  };

  CallGroups(const Module& module, const CallGraph& calls);

  /// Notes that the arguments of a called graph may have changed, or its facts been overwritten.
  void mark_stale(GraphId graph);
  void mark_all_stale();
  std::vector<const Group*> take_stale();

 private:
  std::vector<size_t> group_of_;  ///< For each graph, the one that stands for its group.
  std::map<size_t, Group> groups_;
  std::set<size_t> stale_;
};

}  // namespace shaper
