#include "passes/rewrite/shapes/regrouping.h"

namespace shaper::rewrite {
namespace {

size_t past_ones(const Dims& dims, size_t axis) {
  while (axis < dims.size() && dims[axis] == 1) ++axis;
  return axis;
}

/// The shortest runs from these two axes on that have equal products.
std::optional<AxisGroup> shortest_group(const Dims& dims, size_t from, const Dims& wanted,
                                        size_t to) {
  Dim held = 1;
  for (size_t from_end = from + 1; from_end <= dims.size(); ++from_end) {
    held = held * dims[from_end - 1];
    Dim offered = 1;
    for (size_t to_end = to + 1; to_end <= wanted.size(); ++to_end) {
      offered = offered * wanted[to_end - 1];
      if (!held.is_unknown() && held == offered) return AxisGroup{from, from_end, to, to_end};
    }
  }
  return std::nullopt;
}

void append_axis(Regrouping& regrouping, const Frame& frame, size_t axis) {
  const size_t place = regrouping.sizes.size();
  regrouping.groups.push_back({axis, axis + 1, place, place + 1});
  regrouping.sizes.push_back(frame.sizes[axis]);
}

}  // namespace

Regrouping Regrouping::identity(const Frame& frame) {
  Regrouping same;
  for (size_t axis = 0; axis < frame.sizes.size(); ++axis) {
    frame.needs(axis) ? append_axis(same, frame, axis) : same.sizes.push_back(1);
  }
  return same;
}

std::optional<Regrouping> Regrouping::of(const Frame& frame, const Dims& dims, const Dims& wanted,
                                         bool fills_ones) {
  Regrouping result;
  size_t from = 0;
  size_t to = 0;
  while (true) {
    PerAxis<size_t> lacking;
    for (const size_t end = past_ones(dims, from); from < end; ++from) {
      if (frame.needs(from)) lacking.push_back(from);
    }
    const size_t ones = past_ones(wanted, to) - to;
    to += ones;
    const size_t filled = fills_ones ? std::min(ones, lacking.size()) : 0;
    result.sizes.insert(result.sizes.end(), ones - filled, 1);
    for (const size_t axis : lacking) append_axis(result, frame, axis);
    if (from == dims.size() && to == wanted.size()) return result;

    const auto group = shortest_group(dims, from, wanted, to);
    if (!group) return std::nullopt;
    if (group->is_one_axis()) {
      append_axis(result, frame, from);
    } else {
      for (size_t axis = from; axis < group->from_end; ++axis) {
        if (frame.rigid[axis] || frame.sizes[axis] != dims[axis]) return std::nullopt;
      }
      const size_t place = result.sizes.size();
      result.sizes = result.sizes + part(wanted, to, group->to_end);
      result.groups.push_back({from, group->from_end, place, result.sizes.size()});
    }
    from = group->from_end;
    to = group->to_end;
  }
}

std::optional<Dims> Regrouping::carry(const Frame& frame, const Dims& dims) const {
  Dims carried(sizes.size(), 1);
  for (const AxisGroup& group : groups) {
    if (group.is_one_axis()) {
      carried[group.to] = dims[group.from];
    } else if (past_ones(dims, group.from) < group.from_end) {
      if (part(dims, group.from, group.from_end) != part(frame.sizes, group.from, group.from_end))
        return std::nullopt;
      for (size_t axis = group.to; axis < group.to_end; ++axis) carried[axis] = sizes[axis];
    }
  }
  return carried;
}

size_t Regrouping::place_of(size_t axis) const {
  return std::ranges::find(groups, axis, &AxisGroup::from)->to;
}

}  // namespace shaper::rewrite
