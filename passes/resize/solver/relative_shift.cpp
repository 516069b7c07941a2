#include "passes/resize/solver/relative_shift.h"

#include "passes/analysis/movement.h"

namespace shaper::resize {
namespace {

bool swaps_last_sizes(Operator op) {
  if (!op.is(OpCode::RESHAPE)) return false;
  const Dims from = op.operand(0).dims();
  const Dims to = op.result().dims();
  return from.size() >= 2 && to.size() >= 2 && is_static(from) && from.back() != to.back() &&
         from.back() == to[to.size() - 2] && to.back() == from[from.size() - 2];
}

/// Whether it drops the first row of what such a reshape gives.
bool is_shifting_slice(Operator op) {
  if (!swaps_last_sizes(op[Role::input].producer())) return false;
  const Dims from = op[Role::input].dims();
  Dims rest = from;
  rest[rest.size() - 2] = rest[rest.size() - 2] - 1;
  return cuts_of(op) && op.result().shape() == rest;
}

/// From the positions to the distances, which have the padding before them.
class DistanceRelation : public Relation {
 public:
  using Relation::Relation;

  void propagate(SizeSystem& system) override {
    const Length* positions = system.known(sizes[0]);
    if (positions == nullptr) return;
    Lengths& lengths = system.lengths();
    const Dim old = system.old(sizes[1]) - 1;
    const bool is_centred = old != positions->old;
    Length* distances =
        lengths.plain(old, is_centred ? 2 * positions->formula - 1 : positions->formula, positions);
    distances->is_centred = is_centred;
    system.set(sizes[1], lengths.sum({lengths.unchanged(1), distances}), op);
  }
};

}  // namespace

std::optional<axes::AxisMap> relative_shift_map(Operator op) {
  if (!swaps_last_sizes(op)) return std::nullopt;
  const Tensor result = op.result();
  const bool is_first =
      result.has_one_reader() && is_shifting_slice(reader_at(op, result.value().uses[0]));
  if (!is_first && !is_shifting_slice(op.operand(0).producer())) return std::nullopt;

  axes::AxisMap map{.operands = {{}}, .results = {{}}, .holders = axes::axis_map(op).holders};
  const auto add_axis = [&](axes::Axes& axes, Dim size) {
    map.factors.push_back({.size = size, .kind = axes::Factor::Kind::addressed});
    axes.push_back({axes::FactorId(map.factors.size() - 1)});
    return axes.back()[0];
  };
  const Dims from = op.operand(0).dims();
  axes::Link leading;
  for (const Dim size : part(from, 0, from.size() - 2))
    leading.from.push_back(add_axis(map.operands[0], size));
  for (const Dim size : part(result.dims(), 0, result.rank() - 2))
    leading.to.push_back(add_axis(map.results[0], size));
  map.links.push_back(leading);
  const axes::FactorId rows = add_axis(map.operands[0], from[from.size() - 2]);
  const axes::FactorId columns = add_axis(map.operands[0], from.back());
  map.results[0].insert(map.results[0].end(), {{columns}, {rows}});
  return map;
}

void relate_distances(SizeSystem& system, Operator op, SizeId rows, SizeId columns) {
  const bool is_first = !is_shifting_slice(op.operand(0).producer());
  if (is_first &&
      (system.old(rows) == 2 * system.old(columns) || system.old(rows) == system.old(columns) + 1))
    system.relate<DistanceRelation>(op, SizeIds{columns, rows});
}

}  // namespace shaper::resize
