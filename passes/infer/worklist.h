#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <queue>
#include <tuple>
#include <vector>

#include "ir/module.h"

namespace shaper {

/// A set of nodes that grows with the graphs.
class NodeSet {
 public:
  /// False if it was there already.
  bool insert(NodeRef node) {
    if (bits_.size() <= node.graph.index()) bits_.resize(node.graph.index() + 1);
    std::vector<bool>& bits = bits_[node.graph.index()];
    if (bits.size() <= node.node.index()) bits.resize(2 * size_t{node.node.index()} + 1);
    const bool is_new = !bits[node.node.index()];
    bits[node.node.index()] = true;
    return is_new;
  }
  /// Only for a node that has been inserted.
  void erase(NodeRef node) { bits_[node.graph.index()][node.node.index()] = false; }
  [[nodiscard]] bool contains(NodeRef node) const {
    return node.graph.index() < bits_.size() &&
           node.node.index() < bits_[node.graph.index()].size() &&
           bits_[node.graph.index()][node.node.index()];
  }

 private:
  std::vector<std::vector<bool>> bits_;
};

/// The nodes that wait for a visit, each once. Producers come out before their readers.
class Worklist {
 public:
  explicit Worklist(const Module& module) : module_(module) {}

  void push(NodeRef node) {
    stale_.insert(node);
    push_for_rewriting(node);
  }
  /// For a node whose facts are up to date.
  void push_for_rewriting(NodeRef node) {
    if (!queued_.insert(node)) return;
    const Entry entry(node.graph, module_[node].position, node.node);
    if (in_order_.empty() || in_order_.back() < entry) return in_order_.push_back(entry);
    heap_.push(entry);
  }
  /// Whether `push` was called for the node since this last was.
  bool take_stale(NodeRef node) {
    if (!stale_.contains(node)) return false;
    stale_.erase(node);
    return true;
  }
  void push_readers(ValueRef value) {
    for (const Use use : module_[value].uses) push({value.graph, use.node});
  }

  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] size_t size() const { return in_order_.size() + heap_.size(); }
  NodeRef pop() {
    const bool from_heap = in_order_.empty() || (!heap_.empty() && heap_.top() < in_order_.front());
    const auto [graph, position, node] = from_heap ? heap_.top() : in_order_.front();
    from_heap ? heap_.pop() : in_order_.pop_front();
    queued_.erase({graph, node});
    return {graph, node};
  }

 private:
  using Entry = std::tuple<GraphId, uint32_t, NodeId>;

  const Module& module_;
  /// Most nodes come in order, and need no heap.
  std::deque<Entry> in_order_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> heap_;
  NodeSet queued_;
  NodeSet stale_;
};

}  // namespace shaper
