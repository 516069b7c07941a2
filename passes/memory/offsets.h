#pragma once

#include <cstdint>
#include <vector>

#include "ir/id.h"

namespace shaper::memory {

/// In place of an offset: the runtime decides.
inline constexpr uint64_t unplaced = UINT64_MAX;

/// Where in the arena each tensor lies. All begin as `unplaced`.
class Offsets {
 public:
  uint64_t operator[](ValueRef tensor) const {
    if (tensor.graph.index() >= by_graph_.size()) return unplaced;
    const std::vector<uint64_t>& offsets = by_graph_[tensor.graph.index()];
    return tensor.value.index() < offsets.size() ? offsets[tensor.value.index()] : unplaced;
  }

  void set(ValueRef tensor, uint64_t offset) {
    if (tensor.graph.index() >= by_graph_.size()) by_graph_.resize(tensor.graph.index() + 1);
    std::vector<uint64_t>& offsets = by_graph_[tensor.graph.index()];
    while (tensor.value.index() >= offsets.size()) offsets.push_back(unplaced);
    offsets[tensor.value.index()] = offset;
  }

 private:
  std::vector<std::vector<uint64_t>> by_graph_;
};

}  // namespace shaper::memory
