#include "passes/rewrite/layout/min_cut.h"

#include <algorithm>

namespace shaper::layout {

size_t MinCut::add_vertex() {
  leaving_.emplace_back();
  return leaving_.size() - 1;
}

void MinCut::add_edge(size_t from, size_t to, int64_t cost) {
  leaving_[from].push_back(edges_.size());
  edges_.push_back({.to = to, .room = cost});
  leaving_[to].push_back(edges_.size());
  edges_.push_back({.to = from});
}

// Fills the path that ends in the edge `last`, and reaches each vertex by its edge in `arrivals`.
void MinCut::push_along(const std::vector<size_t>& arrivals, size_t last) {
  std::vector<size_t> path{last};
  while (edges_[path.back() ^ 1U].to != source)
    path.push_back(arrivals[edges_[path.back() ^ 1U].to]);
  int64_t flow = edges_[last].room;
  for (const size_t edge : path) flow = std::min(flow, edges_[edge].room);
  for (const size_t edge : path) {
    edges_[edge].room -= flow;
    edges_[edge ^ 1U].room += flow;
  }
}

// The method of Edmonds and Karp, with all the paths that one search finds filled at once.
std::vector<bool> MinCut::solve() {
  while (true) {
    std::vector<bool> reached(leaving_.size());
    std::vector<size_t> arrivals(leaving_.size());
    std::vector<size_t> into_sink;
    std::vector<size_t> queue{source};
    reached[source] = true;
    for (size_t next = 0; next < queue.size(); ++next) {
      for (const size_t edge : leaving_[queue[next]]) {
        const auto [to, room] = edges_[edge];
        if (room == 0 || reached[to]) continue;
        if (to == sink) {
          into_sink.push_back(edge);
          continue;
        }
        reached[to] = true;
        arrivals[to] = edge;
        queue.push_back(to);
      }
    }
    if (into_sink.empty()) return reached;
    for (const size_t edge : into_sink) push_along(arrivals, edge);
  }
}

}  // namespace shaper::layout
