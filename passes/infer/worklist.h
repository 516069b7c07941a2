#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <queue>
#include <tuple>
#include <utility>
#include <vector>

#include "ir/module.h"

namespace shaper {

/// A set of nodes that grows with the graphs.
class NodeSet {
 public:
  /// False if it was there already.
  bool insert(NodeRef node) {
    if (!has_room(node)) make_room(node);
    return std::exchange(at(node), 1) == 0;
  }
  /// False if it was not there.
  bool erase(NodeRef node) { return has_room(node) && std::exchange(at(node), 0) != 0; }
  [[nodiscard]] bool contains(NodeRef node) const {
    return has_room(node) && marks_[node.graph.index()][node.node.index()] != 0;
  }

 private:
  [[nodiscard]] bool has_room(NodeRef node) const {
    return node.graph.index() < marks_.size() &&
           node.node.index() < marks_[node.graph.index()].size();
  }
  [[gnu::noinline]] void make_room(NodeRef node) {
    if (marks_.size() <= node.graph.index()) marks_.resize(node.graph.index() + 1);
    marks_[node.graph.index()].resize(2 * size_t{node.node.index()} + 1);
  }
  uint8_t& at(NodeRef node) { return marks_[node.graph.index()][node.node.index()]; }

  std::vector<std::vector<uint8_t>> marks_;
};

/// The nodes that wait for a visit, each once. Producers come out before their readers.
class Worklist {
 public:
  explicit Worklist(const Module& module) : module_(module) {}

  void push(NodeRef node) {
    stale_.insert(node);
    push_for_rewriting(node);
  }
  /// For a graph that is as `Graph::sort` left it.
  void push_all(GraphId graph) {
    uint32_t position = 0;
    for (const NodeId node : module_[graph].schedule()) {
      stale_.insert({graph, node});
      if (queued_.insert({graph, node})) enqueue({graph, position, node});
      ++position;
    }
  }
  /// For a node whose facts are up to date.
  void push_for_rewriting(NodeRef node) {
    if (queued_.insert(node)) enqueue({node.graph, module_[node].position, node.node});
  }
  /// Whether `push` was called for the node since this last was.
  bool take_stale(NodeRef node) { return stale_.erase(node); }
  void push_readers(ValueRef value) {
    for (const Use use : module_[value].uses) push({value.graph, use.node});
  }

  [[nodiscard]] bool empty() const { return in_order_.empty() && heap_.empty(); }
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

  void enqueue(const Entry& entry) {
    if (in_order_.empty() || in_order_.back() < entry) return in_order_.push_back(entry);
    heap_.push(entry);
  }

  const Module& module_;
  /// Most nodes come in order, and need no heap.
  std::deque<Entry> in_order_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> heap_;
  NodeSet queued_;
  NodeSet stale_;
};

}  // namespace shaper
