#include "passes/infer/call_groups.h"

#include <numeric>

namespace shaper {

CallGroups::CallGroups(const Module& module, const CallGraph& calls)
    : group_of_(module.graphs.size()) {
  // A union-find, with paths halved on the way.
  std::iota(group_of_.begin(), group_of_.end(), size_t{0});  // NOLINT(*-use-ranges): C++23.
  const auto leader = [this](GraphId graph) {
    size_t at = graph.index();
    while (group_of_[at] != at) at = group_of_[at] = group_of_[group_of_[at]];
    return at;
  };
  std::vector<std::pair<NodeRef, GraphId>> from_entries;
  for (const GraphId id : module.graph_ids()) {
    for (const NodeId node : module[id].callers()) {
      const std::vector<GraphId> callees = module[id][node].callees();
      if (module[id][node].erased || callees.empty()) continue;
      const size_t group = leader(calls.is_called(id) ? id : callees[0]);
      for (const GraphId callee : callees) group_of_[leader(callee)] = group;
      if (!calls.is_called(id)) from_entries.emplace_back(NodeRef{id, node}, callees[0]);
    }
  }
  for (const GraphId id : calls.callers_first()) {
    group_of_[id.index()] = leader(id);
    if (calls.is_called(id)) groups_[leader(id)].graphs.push_back(id);
  }
  for (const auto& [node, callee] : from_entries) groups_[leader(callee)].callers.push_back(node);
}

void CallGroups::mark_stale(GraphId graph) { stale_.insert(group_of_[graph.index()]); }

void CallGroups::mark_all_stale() {
  for (const size_t group : groups_ | std::views::keys) stale_.insert(group);
}

std::vector<const CallGroups::Group*> CallGroups::take_stale() {
  std::vector<const Group*> groups;
  for (const size_t group : std::exchange(stale_, {})) groups.push_back(&groups_.at(group));
  return groups;
}

}  // namespace shaper
