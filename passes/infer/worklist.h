#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "ir/module.h"

namespace shaper {

/// A mark for each node, in a table that grows with the graphs.
template <class Mark>
class NodeMarks {
 public:
  [[gnu::always_inline]] Mark& operator[](NodeRef node) {
    if (!has_room(node)) make_room(node);
    return marks_[node.graph.index()][node.node.index()];
  }

 private:
  [[nodiscard, gnu::always_inline]] bool has_room(NodeRef node) const {
    return node.graph.index() < marks_.size() &&
           node.node.index() < marks_[node.graph.index()].size();
  }
  [[gnu::noinline]] void make_room(NodeRef node) {
    if (marks_.size() <= node.graph.index()) marks_.resize(node.graph.index() + 1);
    marks_[node.graph.index()].resize(2 * size_t{node.node.index()} + 1);
  }

  std::vector<std::vector<Mark>> marks_;
};

class NodeSet {
 public:
  /// False if it was there already.
  bool insert(NodeRef node) { return std::exchange(marks_[node], 1) == 0; }
  [[nodiscard]] bool contains(NodeRef node) { return marks_[node] != 0; }

 private:
  NodeMarks<uint8_t> marks_;
};

/// The nodes that wait for a visit, each once. Producers come out before their readers.
class Worklist {
 public:
  explicit Worklist(const Module& module) : module_(module) {}

  void push(NodeRef node) { push_at(node, module_[node].position, true); }
  /// For a graph that is as `Graph::sort` left it.
  void push_all(GraphId graph);
  /// For a node whose facts are up to date.
  void push_for_rewriting(NodeRef node) { push_at(node, module_[node].position, false); }
  /// Whether `push` was called for the node since this last was.
  bool take_stale(NodeRef node) { return std::exchange(marks_[node].is_stale, false); }
  void push_readers(ValueRef value);

  [[nodiscard]] bool empty() const { return in_order_.empty() && heap_.empty(); }
  [[nodiscard]] size_t size() const { return in_order_.size() - next_ + heap_.size(); }
  NodeRef pop();

 private:
  struct Entry {
    GraphId graph;
    uint32_t position = 0;
    NodeId node;
  };
  struct Mark {
    bool is_queued = false;
    bool is_stale = false;
  };

  static bool comes_after(const Entry& a, const Entry& b);
  void push_at(NodeRef node, uint32_t position, bool is_stale);

  const Module& module_;
  /// Most nodes come in order, and need no heap. Those before `next_` have come out.
  std::vector<Entry> in_order_;
  size_t next_ = 0;
  std::vector<Entry> heap_;
  NodeMarks<Mark> marks_;
};

}  // namespace shaper
