#include "passes/resize/batch/follower.h"

#include "passes/analysis/regular_indices.h"
#include "passes/edit/axis_change.h"
#include "passes/resize/batch/per_sample.h"
#include "passes/resize/batch/placement.h"
#include "passes/target/rank_limits.h"

namespace shaper::resize {
namespace {

using enum OpCode;

/// The operand that `op` only gives another shape, for one sample; or null.
Tensor reshaped_operand(Operator op) {
  const Tensor input = op[Role::input] ? op[Role::input] : op[Role::inputs];
  if (op.node().results.size() != 1 || !same_encoding(input, op.result()) ||
      !input.is_uniformly_encoded() ||
      element_count(input.shape()) != element_count(op.result().shape()))
    return {};
  const bool keeps_order = op.has(Trait::view) || op.is(UNPACK) || op.is(SPLIT) || op.is(SPLIT_V) ||
                           op.is(PACK) || info(op.code()).family == Family::Reduction ||
                           (op.is(GATHER_ND) && gathers_all_in_order(op));
  return keeps_order ? input : Tensor{};
}

size_t highest_rank_among(Operator op) {
  size_t rank = op.result().shape()->size();
  for (const Tensor operand : op.operands()) rank = std::max(rank, operand.rank());
  return rank;
}

/// Nothing if the operator cannot have another axis.
std::optional<int> cost_of_leading_axis(Operator op, const axes::AxisMap& map,
                                        const Places& places) {
  const bool broadcasts = op.has(Trait::broadcasts) && map.stretches;
  if (!takes_leading_axes(op, map) ||
      highest_rank_among(op) >= (broadcasts ? highest_broadcast_rank : highest_rank)(op.code()))
    return std::nullopt;
  int cost = 3 * reshape_cost;
  for (size_t slot = 0; slot < map.operands.size(); ++slot) {
    const Tensor operand = op.operand(slot);
    if (!places.of(operand)) continue;
    if (!holds_data(op, map, slot)) return std::nullopt;
    cost += places.groups(operand) == 1 ? 0 : copy_cost;
  }
  return cost;
}

bool can_be_concatenated(TensorType type) {
  using enum TensorType;
  constexpr std::array taken{FLOAT32, FLOAT16, BFLOAT16, INT8,  UINT8,
                             INT16,   INT32,   UINT32,   INT64, BOOL};
  return std::ranges::count(taken, type) > 0;
}

/// A detector's last operator is commonly cut off, and its work left to the application.
std::string why_it_needs_a_number(Operator op) {
  std::string why = "it would mix the samples; with a number for the batch, it runs once for each";
  if (op.node().custom_name != "TFLite_Detection_PostProcess" || op.node().operands.size() < 2)
    return why;
  std::vector<std::string> kept;
  for (const ValueId output : op.module()[op.ref().graph].outputs()) {
    const bool is_cut = std::ranges::count(op.node().results, output) > 0;
    const ValueId value = is_cut ? op.operand(kept.size() % 2).id() : output;
    kept.push_back(fmt::format("#{}", value.index()));
  }
  return fmt::format("{}. To cut it off, first run with --change_outputs '{}'", why,
                     fmt::join(kept, ","));
}

}  // namespace

void BatchFollower::follow_entry(GraphId graph, const std::vector<ValueId>& inputs) {
  Ports ports;
  for (const ValueId input : module_[graph].inputs())
    ports.push_back(std::ranges::count(inputs, input) > 0 ? std::optional(Place{}) : std::nullopt);
  follow_graph(graph, ports);
  arrange_outputs(graph, Ports(module_[graph].outputs().size(), Place{}));
}

void BatchFollower::follow_graph(GraphId graph, const Ports& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor input(module_, {graph, module_[graph].inputs()[i]});
    if (inputs[i]) places(graph).set(input, *inputs[i]);
    places(graph).offer(input);
  }
  for (const NodeId node : std::vector(module_[graph].schedule())) {
    const Operator op(module_, {graph, node});
    const ValueIds results = op.node().results;
    if (op.node().erased) continue;
    patch(op).move_to(op);
    follow(op);
    editor_.apply(patch(op));
    for (const ValueId result : results) places(graph).offer({module_, {graph, result}});
  }
  graphs_.push_back(graph);
}

void BatchFollower::follow(Operator op) {
  if (op.has(Trait::random)) refuse_batch(op, "all samples would get the same random numbers");
  const auto holds_batch = [&](Tensor tensor) { return places(op).of(tensor).has_value(); };
  if (std::ranges::none_of(op.operands(), holds_batch) || op.is(RANK)) return;
  const Graph& graph = module_[op.ref().graph];
  const auto is_unranked = [&](ValueId id) { return id && !graph[id].fact.shape; };
  if (std::ranges::any_of(op.node().operands, is_unranked) ||
      std::ranges::any_of(op.node().results, is_unranked))
    refuse_batch(op, "one of its tensors is unranked");
  if (op.is(SHAPE)) return hide_batch_from_shape(op);
  if (is_call(op)) return follow_call(op);
  if (op.is(RESHAPE) && !holds_batch(op[Role::target])) return follow_view(op, op[Role::input]);
  if (!follow_by_map(op)) repeat_for_each_sample(op);
}

void BatchFollower::follow_view(Operator op, Tensor input) {
  const Tensor result = op.result();
  const Dims dims = *result.shape();
  if (!place_with_groups(dims, places(op).groups(input))) input = places(op).with_groups(input, 1);
  places(op).set(result, *place_with_groups(dims, places(op).groups(input)));
  if (op.is(RESHAPE)) {
    if (input != op[Role::input]) patch(op).set_operand(op, op.slot(Role::input), input);
    return;
  }
  patch(op).become_reshape(op, input, patch(op).reshape_target(dims));
}

bool BatchFollower::follow_by_map(Operator op) {
  axes::AxisMap map = axes::axis_map(op);
  auto placement = find_placement(op, map, places(op));
  const auto is_cheap = [&] { return placement && placement->cost < copy_cost; };
  if (const Tensor input = placement && placement->cost == 0 ? Tensor{} : reshaped_operand(op);
      places(op).of(input)) {
    follow_view(op, input);
    return true;
  }
  if (!is_cheap() && map.stretches) {
    align_ranks(op);
    map = axes::axis_map(op);
    placement = find_placement(op, map, places(op));
  }
  const auto lifting = is_cheap() ? std::nullopt : cost_of_leading_axis(op, map, places(op));
  if (lifting && (!placement || *lifting < placement->cost)) {
    add_leading_axis(op, map);
  } else if (placement) {
    apply_placement(op, map, *placement, places(op));
  }
  return lifting || placement;
}

// An operand of lower rank lacks the result's first axes, where the others may hold the batch.
void BatchFollower::align_ranks(Operator op) {
  const size_t rank = op.result().shape()->size();
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
    const Tensor operand = op.operand(slot);
    if (!places(op).of(operand) || operand.shape()->size() >= rank || slot == op.slot(Role::target))
      continue;
    const Dims dims = at_rank(*operand.shape(), rank);
    const Place place = *place_with_groups(dims, places(op).groups(operand));
    patch(op).set_operand(op, slot, places(op).arranged(operand, dims, place));
  }
  editor_.apply(patch(op));
}

void BatchFollower::add_leading_axis(Operator op, const axes::AxisMap& map) {
  Places& known = places(op);
  Tensors operands = op.operands();
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    Tensor& operand = operands[slot];
    if (holds_data(op, map, slot) && (known.of(operand) || !map.stretches))
      operand = known.arranged(operand, Dims{1} + *operand.shape(), {});
  }
  const Tensors lifted = copy_with_axes(patch(op), op, AxisChange::leading(op, map, 1), operands);
  patch(op).erase(op);
  for (size_t index = 0; index < lifted.size(); ++index) {
    const Tensor result = op.result(index);
    known.set(lifted[index], {});
    known.set(result, *place_with_groups(result.dims(), known.groups(lifted[index])));
    patch(op).replace(result, known.reshaped(lifted[index], result.dims()));
  }
}

// Arithmetic on sizes goes on as for one sample, since a run on each alone would see that.
void BatchFollower::hide_batch_from_shape(Operator op) {
  const Dims dims = *op[Role::input].shape();
  const Tensor result = op.result();
  patch(op).forward(result, patch(op).integers({std::ssize(dims)}, dims, result.type()));
}

void BatchFollower::repeat_for_each_sample(Operator op) {
  if (!editor_.effects().is_pure(op.ref()))
    refuse_batch(op, "it is unknown how it treats several samples, and it may have state");
  if (!batch_.is_number()) refuse_batch(op, why_it_needs_a_number(op));
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
    const Tensor operand = op.operand(slot);
    if (!places(op).of(operand)) continue;
    if (operand.shape()->empty()) refuse_batch(op, "a scalar operand would differ by sample");
    const Tensor stacked = places(op).arranged(operand, {});
    if (stacked != operand) patch(op).set_operand(op, slot, stacked);
  }
  for (size_t index = 0; index < op.node().results.size(); ++index) {
    const Shape shape = op.result(index).shape();
    if (!shape || shape->empty() || !std::ranges::all_of(*shape, follows_from_input_sizes) ||
        !can_be_concatenated(op.result(index).type()))
      refuse_batch(op, "its results for several samples cannot be joined");
    places(op).set(op.result(index), {});
  }
  run_for_each_sample_.insert(op.ref());
}

void BatchFollower::make_plan(Plan& plan) {
  editor_.sweep_released();
  for (const GraphId id : graphs_) {
    for (const auto& [value, place] : places(id).all()) {
      const Tensor tensor(module_, {id, value});
      Dims dims = tensor.shape()->empty() ? Dims{1} : *tensor.shape();
      dims[place.axis] = dims[place.axis] * batch_;
      plan.set_sizes(tensor, dims);
    }
    module_[id].sort();
    for (const NodeId node : module_[id].schedule()) {
      const Operator op(module_, {id, node});
      if (run_for_each_sample_.contains(op.ref())) {
        plan_run_for_each_sample(plan, op, batch_.offset());
      } else if (places(id).of(op.result())) {
        plan.follow_sizes(op, axes::axis_map(op));
      }
    }
  }
}

}  // namespace shaper::resize
