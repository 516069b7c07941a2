#include "passes/resize/batch/placement.h"

#include "ir/tensor/quantization.h"

namespace shaper::resize {
namespace {

bool has_scales_along(Tensor tensor, const Place& place) {
  const Quantization quantization(tensor.value());
  return !quantization.is_uniform() &&
         (!quantization.is_per_axis() || quantization.axis() == place.axis);
}

bool is_weights_slot(Operator op, size_t slot) {
  return slot == op.slot(Role::filter) || slot == op.slot(Role::weights) ||
         slot == op.slot(Role::bias);
}

/// Whether an operand that all samples share must be repeated for each.
bool needs_repeating(Operator op, const axes::AxisMap& map, size_t slot) {
  // PRELU's alpha cannot enlarge its input.
  return !map.stretches || (op.is(OpCode::PRELU) && slot == op.slot(Role::input));
}

std::optional<int> cost_of_operand(Operator op, const axes::AxisMap& map, size_t slot,
                                   const Placement& placement, const Places& places) {
  const Tensor operand = op.operand(slot);
  const auto wanted = placement.place_in(map, map.operands[slot]);
  const auto place = places.of(operand);
  if (!wanted) return place ? std::nullopt : std::optional(0);
  if (is_weights_slot(op, slot) || has_scales_along(operand, *wanted)) return std::nullopt;
  // State starts as zeros, whatever its size.
  if (place == wanted || operand.value().is_variable()) return 0;
  if (place)
    return places.groups(operand) == groups_at(*operand.shape(), *wanted) ? reshape_cost
                                                                          : copy_cost;
  if (map[placement.factor].size != 1) return std::nullopt;
  return needs_repeating(op, map, slot) ? reshape_cost : 0;
}

std::optional<int> cost_of(Operator op, const axes::AxisMap& map, const Placement& placement,
                           const Places& places) {
  for (size_t index = 0; index < map.results.size(); ++index) {
    const auto place = placement.place_in(map, map.results[index]);
    if (!place || has_scales_along(op.result(index), *place)) return std::nullopt;
  }
  int total = 0;
  for (size_t slot = 0; slot < map.operands.size(); ++slot) {
    const auto cost = cost_of_operand(op, map, slot, placement, places);
    if (!cost) return std::nullopt;
    total += *cost;
  }
  return total;
}

/// How many of a factor's elements lie before the batch in `lead`, if the batch lies inside it.
std::optional<Dim> outer_as_it_is(const axes::AxisMap& map, axes::FactorId factor, Tensor lead,
                                  const axes::Axes& axes, const Places& places) {
  const auto position = axes::find_factor(map, axes, factor);
  if (!position) return std::nullopt;
  const Dim before = groups_at(*lead.shape(), *position);
  const Dim groups = places.groups(lead);
  if (before == groups) return 1;
  const Dim outer = floor_div(groups, before);
  const bool fits = outer * before == groups &&
                    (outer == map[factor].size || proven(divides(outer, map[factor].size)));
  return fits ? std::optional(outer) : std::nullopt;
}

}  // namespace

std::optional<Place> Placement::place_in(const axes::AxisMap& map, const axes::Axes& axes) const {
  auto place = axes::find_factor(map, axes, factor);
  if (place) place->outer = place->outer * outer;
  return place;
}

std::optional<Placement> find_placement(Operator op, const axes::AxisMap& map,
                                        const Places& places) {
  size_t lead = 0;
  while (!places.of(op.operand(lead))) ++lead;
  std::optional<Placement> best;
  for (const axes::FactorId factor : map.factor_ids()) {
    if (map[factor].kind != axes::Factor::Kind::free) continue;
    const auto outer = outer_as_it_is(map, factor, op.operand(lead), map.operands[lead], places);
    Placement candidate{.factor = factor, .outer = outer.value_or(1)};
    const auto cost = cost_of(op, map, candidate, places);
    if (!cost || (best && best->cost <= *cost)) continue;
    candidate.cost = *cost;
    best = candidate;
  }
  return best;
}

void apply_placement(Operator op, const axes::AxisMap& map, const Placement& placement,
                     Places& places) {
  std::vector<Tensor> operands = op.operands();
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    Tensor& operand = operands[slot];
    const auto place = placement.place_in(map, map.operands[slot]);
    if (!place) continue;
    if (operand.value().is_variable()) {
      places.set(operand, *place);
    } else if (places.of(operand) || needs_repeating(op, map, slot)) {
      operand = places.arranged(operand, *place);
    }
  }
  if (operands != op.operands()) places.patch().change(op, operands, op.node().options);
  for (size_t index = 0; index < map.results.size(); ++index)
    places.set(op.result(index), *placement.place_in(map, map.results[index]));
}

}  // namespace shaper::resize
