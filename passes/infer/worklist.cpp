#include "passes/infer/worklist.h"

#include <algorithm>

namespace shaper {
namespace {

/// Room for more is given back, as a first run over a large graph needs far more than later ones.
constexpr size_t most_spare_entries = 4096;

}  // namespace

bool Worklist::comes_after(const Entry& a, const Entry& b) {
  if (a.graph != b.graph) return a.graph.index() > b.graph.index();
  return a.position != b.position ? a.position > b.position : a.node.index() > b.node.index();
}

void Worklist::push_at(NodeRef node, uint32_t position, bool is_stale) {
  Mark& mark = marks_[node];
  mark.is_stale |= is_stale;
  if (std::exchange(mark.is_queued, true)) return;
  const Entry entry{.graph = node.graph, .position = position, .node = node.node};
  if (in_order_.empty() || comes_after(entry, in_order_.back())) return in_order_.push_back(entry);
  heap_.push_back(entry);
  std::ranges::push_heap(heap_, [](const Entry& a, const Entry& b) { return comes_after(a, b); });
}

[[gnu::flatten]] void Worklist::push_all(GraphId graph) {
  const std::vector<NodeId>& schedule = module_[graph].schedule();
  if (in_order_.empty()) in_order_.reserve(schedule.size());
  uint32_t position = 0;
  for (const NodeId node : schedule) push_at({graph, node}, position++, true);
}

[[gnu::flatten]] void Worklist::push_readers(ValueRef value) {
  const Graph& graph = module_[value.graph];
  for (const Use use : graph[value.value].uses)
    push_at({value.graph, use.node}, graph[use.node].position, true);
}

[[gnu::flatten]] NodeRef Worklist::pop() {
  NodeRef node;
  if (in_order_.empty() || (!heap_.empty() && comes_after(in_order_[next_], heap_.front()))) {
    node = {heap_.front().graph, heap_.front().node};
    std::ranges::pop_heap(heap_, [](const Entry& a, const Entry& b) { return comes_after(a, b); });
    heap_.pop_back();
  } else {
    node = {in_order_[next_].graph, in_order_[next_].node};
    if (++next_ == in_order_.size()) {
      in_order_.clear();
      if (in_order_.capacity() > most_spare_entries) in_order_.shrink_to_fit();
      next_ = 0;
    }
  }
  marks_[node].is_queued = false;
  return node;
}

}  // namespace shaper
