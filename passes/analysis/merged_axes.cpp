#include "passes/analysis/merged_axes.h"

namespace shaper {
namespace {

using Stride = MergedAxes::Stride;
using Strides = MergedAxes::Strides;

Stride stride_of(const DimsChange& dims, size_t axis) {
  return {.old = product(part(dims.old, axis + 1)), .now = product(part(dims.now, axis + 1))};
}

Strides strides_of(const DimsChange& dims) {
  Strides strides;
  for (size_t axis = 0; axis < dims.old.size(); ++axis) strides.push_back(stride_of(dims, axis));
  return strides;
}

bool has_moved(const Stride& stride) { return stride.old != stride.now; }

bool holds_whole_rows(Dim length, Dim row) {
  return length.is_number() && row.is_number() && row != 0 && length.offset() % row.offset() == 0;
}

/// Whether a stride of the result no longer lies among the input's rows as it did.
bool cuts_across(const Stride& cut, const Strides& cuts, const Strides& rows) {
  const auto coincides = [&](const Stride& row) { return row.old == cut.old; };
  if (std::ranges::any_of(rows, coincides)) {
    // Axes of size 1 share their stride with a neighbour, and any of them may have grown.
    return std::ranges::none_of(rows, [&](const Stride& row) {
      return coincides(row) && std::ranges::any_of(cuts, [&](const Stride& other) {
               return coincides(other) && other.now == row.now;
             });
    });
  }
  return std::ranges::any_of(rows, [&](const Stride& row) {
    if (holds_whole_rows(cut.old, row.old)) return has_moved(row) && !has_moved(cut);
    return holds_whole_rows(row.old, cut.old) && decide(divides(cut.now, row.now)) == Answer::no;
  });
}

/// A batch of 1 has no stride of its own, so it is taken to be the first axis.
std::string batch_change(const DimsChange& from, const DimsChange& to) {
  if (from.old[0] != to.old[0] || from.now[0] == to.now[0]) return {};
  if (from.old[0] == from.now[0]) return "the new size spills into the batch";
  const Dim sample = stride_of(from, 0).now;
  const Strides cuts = strides_of(to);
  return std::ranges::count(cuts, sample, &Stride::now) > 0 ? "" : "it mixes the samples";
}

std::string weights_change(const Strides& inner) {
  const auto moved = std::ranges::find_if(inner, has_moved);
  if (moved == inner.end()) return {};
  return fmt::format("its weights are laid out for rows of {}, which now have {}",
                     to_string(moved->old), to_string(moved->now));
}

}  // namespace

std::string MergedAxes::regroup(Operator op, const DimsChange& from, const DimsChange& to) {
  const auto merged = inner_.find(op.operand(0).id());
  if (from.old.empty() || to.old.empty() || (from.old == from.now && merged == inner_.end()))
    return {};
  Strides rows = strides_of(from);
  if (merged != inner_.end()) {
    for (const auto& [axis, inner] : merged->second) {
      const Stride unit = rows[axis];
      for (const auto& [old, now] : inner) rows.push_back({old * unit.old, now * unit.now});
    }
  }
  const Dim count = product(from.old);
  const auto is_trivial = [&](const Stride& stride) {
    return stride.old == 1 || stride.old == count;
  };
  std::erase_if(rows, is_trivial);

  std::string change = batch_change(from, to);
  const Strides cuts = strides_of(to);
  for (size_t axis = 0; axis < cuts.size(); ++axis) {
    const Stride& cut = cuts[axis];
    if (change.empty() && !is_trivial(cut) && cuts_across(cut, cuts, rows))
      change = "it scrambles the rows of a grid";
    for (const Stride& row : rows) {
      const Dim length = cut.old * to.old[axis];
      if (row.old == cut.old || row.old == length || !holds_whole_rows(row.old, cut.old) ||
          !holds_whole_rows(length, row.old))
        continue;
      const Stride inner{floor_div(row.old, cut.old), floor_div(row.now, cut.now)};
      if (has_moved(inner) || to.changes(axis)) inner_[op.result().id()][axis].push_back(inner);
    }
  }
  if (change.empty()) return {};
  inner_.erase(op.result().id());
  return fmt::format("{}: {} becomes {}, where {} became {}", change, to_string(from.now),
                     to_string(to.now), to_string(from.old), to_string(to.old));
}

// It first reshapes its input to rows of the weights' depth.
std::string MergedAxes::follow_dense_layer(Operator op) {
  const DimsChange weights = shapes_.of(op[Role::weights]);
  DimsChange rows = shapes_.of(op.result());
  if (weights.old.empty() || rows.old.empty()) return {};
  rows.old.back() = weights.old.back();
  rows.now.back() = weights.now.back();
  if (std::string change = regroup(op, shapes_.of(op.operand(0)), rows); !change.empty())
    return change;
  const auto merged = inner_.find(op.result().id());
  if (merged == inner_.end()) return {};
  const auto depth = merged->second.extract(rows.old.size() - 1);
  return depth && may_be_weights(op[Role::weights]) ? weights_change(depth.mapped()) : "";
}

auto MergedAxes::strides_by_factor(Operator op, const axes::AxisMap& map) const
    -> std::map<axes::FactorId, Strides> {
  const ValueIds& operands = op.node().operands;
  std::map<axes::FactorId, Strides> within;
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    const auto merged = inner_.find(operands[slot]);
    if (merged == inner_.end()) continue;
    for (const auto& [axis, inner] : merged->second) {
      if (axis < map.operands[slot].size() && map.operands[slot][axis].size() == 1)
        within[map.operands[slot][axis][0]] = inner;
    }
  }
  // A class token that is joined to a grid, and cut off again, leaves the rows as they are.
  for (const axes::Link& link : map.links) {
    const auto* from =
        std::ranges::find_if(link.from, [&](auto id) { return within.contains(id); });
    if (from == link.from.end() || link.stride != 1 || link.window.stride != 1) continue;
    for (const axes::FactorId to : link.to) within.try_emplace(to, within.at(*from));
  }
  return within;
}

std::string MergedAxes::follow_axis_map(Operator op) {
  const ValueIds& operands = op.node().operands;
  if (std::ranges::none_of(operands, [&](ValueId id) { return inner_.contains(id); })) return {};
  const axes::AxisMap map = axes::axis_map(op);
  const auto within = strides_by_factor(op, map);
  const auto inherit = [&](const axes::Axis& axis) -> const Strides* {
    const auto found = axis.size() == 1 ? within.find(axis[0]) : within.end();
    return found == within.end() ? nullptr : &found->second;
  };
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    if (!may_be_weights(op.operand(slot))) continue;
    for (const axes::Axis& axis : map.operands[slot]) {
      const Strides* inner = inherit(axis);
      if (inner != nullptr && std::ranges::any_of(*inner, has_moved)) return weights_change(*inner);
    }
  }
  for (size_t index = 0; index < map.results.size(); ++index) {
    for (size_t axis = 0; axis < map.results[index].size(); ++axis) {
      if (const Strides* inner = inherit(map.results[index][axis]))
        inner_[op.result(index).id()][axis] = *inner;
    }
  }
  return {};
}

std::string MergedAxes::follow(Operator op) {
  if (op.is(OpCode::RESHAPE))
    return regroup(op, shapes_.of(op.operand(0)), shapes_.of(op.result()));
  return op.is(OpCode::FULLY_CONNECTED) ? follow_dense_layer(op) : follow_axis_map(op);
}

std::vector<int64_t> MergedAxes::changed_strides(Tensor tensor) const {
  std::vector<int64_t> strides;
  const auto merged = inner_.find(tensor.id());
  if (merged == inner_.end()) return strides;
  for (const Strides& inner : merged->second | std::views::values) {
    for (const Stride& stride : inner) {
      if (has_moved(stride)) strides.push_back(stride.old.offset());
    }
  }
  return strides;
}

}  // namespace shaper
