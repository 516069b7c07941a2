#pragma once

#include <vector>

#include "ir/handles.h"

namespace shaper {

/// The sizes of one tensor's axes at two sets of input sizes.
struct DimsChange {
  Dims old;
  Dims now;

  [[nodiscard]] bool changes(size_t axis) const {
    return old[axis].is_number() && old[axis] != now[axis];
  }
};

/// The shapes that inference had found for a module when this was made.
class OldShapes {
 public:
  OldShapes() = default;
  explicit OldShapes(const Module& module) {
    for (const Graph& graph : module.graphs) {
      std::vector<Shape>& shapes = shapes_.emplace_back();
      shapes.reserve(graph.values().size());
      for (const Value& value : graph.values()) shapes.push_back(value.fact.shape);
    }
  }

  [[nodiscard]] bool empty() const { return shapes_.empty(); }
  /// No axes for a tensor that is omitted or unranked, or has another rank now.
  [[nodiscard]] DimsChange of(Tensor tensor) const {
    if (!tensor) return {};
    const Shape& old = shapes_[tensor.ref().graph.index()][tensor.id().index()];
    const Shape& now = tensor.value().fact.shape;
    return old && now && old->size() == now->size() ? DimsChange{*old, *now} : DimsChange{};
  }

 private:
  std::vector<std::vector<Shape>> shapes_;
};

}  // namespace shaper
