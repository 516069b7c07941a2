#include "passes/analysis/axes/axis_map.h"

#include "passes/analysis/axes/mapper.h"

namespace shaper::axes {

const Holder* AxisMap::find(Holder::Kind kind) const {
  const auto found = std::ranges::find(holders, kind, &Holder::kind);
  return found == holders.end() ? nullptr : &*found;
}

std::optional<Position> find_factor(const AxisMap& map, const Axes& axes, FactorId factor) {
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    Dim outer = 1;
    for (const FactorId each : axes[axis]) {
      if (each == factor) return Position{.axis = axis, .outer = outer};
      outer = outer * map[each].size;
    }
  }
  return std::nullopt;
}

std::optional<size_t> find_axis(const AxisMap& map, const Axes& axes, const Axis& axis) {
  const auto long_ones = std::views::filter([&](FactorId id) { return map[id].size != 1; });
  for (size_t place = 0; place < axes.size(); ++place) {
    if (std::ranges::equal(axes[place] | long_ones, axis | long_ones)) return place;
  }
  return std::nullopt;
}

AxisMap axis_map(Operator op) {
  const Graph& graph = op.module()[op.ref().graph];
  const auto is_ranked = [&](ValueId id) { return !id || graph[id].fact.shape.has_value(); };
  const auto exists = [](ValueId id) { return static_cast<bool>(id); };
  const Node& node = op.node();
  if (std::ranges::all_of(node.operands, is_ranked) && std::ranges::all_of(node.results, exists) &&
      std::ranges::all_of(node.results, is_ranked)) {
    if (Mapper mapper(op); describe_axes(mapper)) return mapper.finish();
  }
  return Mapper(op).finish();
}

}  // namespace shaper::axes
