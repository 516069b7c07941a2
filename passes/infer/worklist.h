#pragma once

#include <algorithm>
#include <cstdint>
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
    if (queued_.insert(node)) heap_.emplace(node.graph, module_[node].position, node.node);
  }
  void push_readers(ValueRef value) {
    for (const Use use : module_[value].uses) push({value.graph, use.node});
  }

  [[nodiscard]] bool empty() const { return heap_.empty(); }
  [[nodiscard]] size_t size() const { return heap_.size(); }
  NodeRef pop() {
    const auto [graph, position, node] = heap_.top();
    heap_.pop();
    queued_.erase({graph, node});
    return {graph, node};
  }

 private:
  using Entry = std::tuple<GraphId, uint32_t, NodeId>;

  const Module& module_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> heap_;
  NodeSet queued_;
};

}  // namespace shaper
