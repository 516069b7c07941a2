#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace shaper::layout {

/// Splits vertices into a side with the source and one with the sink, at the least cost.
class MinCut {
 public:
  /// The first `count` vertices are the caller's.
  explicit MinCut(size_t count) : source(count), sink(count + 1), leaving_(count + 2) {}

  size_t add_vertex();
  /// Charges `cost` if `from` is on the source's side and `to` is not.
  void add_edge(size_t from, size_t to, int64_t cost);
  /// For each vertex, whether it is on the source's side. Of equal cuts, that side is the smallest.
  std::vector<bool> solve();

  const size_t source;
  const size_t sink;

 private:
  struct Edge {
    size_t to = 0;
    int64_t room = 0;
  };

  void push_along(const std::vector<size_t>& arrivals, size_t last);

  /// Each is followed by its reverse.
  std::vector<Edge> edges_;
  std::vector<std::vector<size_t>> leaving_;
};

}  // namespace shaper::layout
