#include "passes/resize/solver/graph_sizes.h"

#include <map>

#include "ir/tensor/constants.h"
#include "passes/analysis/uniform_constant.h"
#include "passes/resize/solver/relations.h"
#include "passes/resize/solver/relative_shift.h"

namespace shaper::resize {
namespace {

using axes::Factor;
using axes::Link;

SizeId nth(SizeId first, size_t axis) { return SizeId(first.index() + axis); }

SizeIds sizes_of(const axes::FactorIds& ids, const SizeIds& factors) {
  SizeIds sizes;
  for (const axes::FactorId id : ids) sizes.push_back(factors[id.index()]);
  return sizes;
}

bool any_is(const axes::AxisMap& map, const axes::Axis& axis, Factor::Kind kind) {
  return std::ranges::any_of(axis, [&](axes::FactorId id) { return map[id].kind == kind; });
}

bool holds_weights(Operator op, size_t slot) {
  return slot == op.slot(Role::filter) || slot == op.slot(Role::weights) ||
         slot == op.slot(Role::bias);
}

// An axis of size 1 that broadcasts to whatever the other operands have.
bool is_stretched(const axes::AxisMap& map, const axes::Axis& parts) {
  return map.stretches && parts.size() == 1 && map[parts[0]].size == 1 &&
         map[parts[0]].kind == Factor::Kind::free;
}

void mark_stored(SizeSystem& system, SizeId size, bool is_uniform) {
  system.mark_stated(size);
  if (system.old(size) != 1 && !is_uniform) system.hold(size, Hold::data);
}

}  // namespace

GraphSizes::GraphSizes(Module& module, const std::vector<GraphId>& entries)
    : module_(module), system_(module), by_graph_(module.graphs.size()) {
  for (const GraphId entry : entries) add_graph(entry);
  for (const GraphId entry : entries) add_ports(entry);
  indices_.relate(system_);
  module.source->unload();
}

void GraphSizes::add_ports(GraphId entry) {
  for (const ValueId id : module_[entry].inputs()) {
    const Tensor input(module_, {entry, id});
    for (size_t axis = 0; axis < input.rank(); ++axis) system_.mark_input(size(input, axis));
  }
  for (const ValueId id : module_[entry].outputs()) {
    const Tensor output(module_, {entry, id});
    SizeIds axes;
    for (size_t axis = 0; output.producer() && axis < output.rank(); ++axis)
      axes.push_back(size(output, axis));
    for (size_t axis = 0; axis < axes.size(); ++axis)
      system_.mark_loose_end(output.producer(), axes, axis);
  }
}

[[gnu::flatten]] SizeId GraphSizes::add_sizes(Tensor tensor) {
  SizeId first;
  for (const Dim old : tensor.dims()) first = std::min(first, system_.add_size(old));
  return first;
}

SizeId GraphSizes::size(Tensor tensor, size_t axis) {
  SizeId& first = about(tensor).first;
  if (!first) first = add_sizes(tensor);
  return nth(first, axis);
}

std::span<SizeId> GraphSizes::constants_of(Operator op) {
  PerGraph& graph = by_graph_[op.ref().graph.index()];
  const size_t node = op.ref().node.index();
  return std::span(graph.constants)
      .first(graph.first_operands[node + 1])
      .subspan(graph.first_operands[node]);
}

SizeId GraphSizes::operand_size(Operator op, size_t slot, size_t axis) {
  const Tensor operand = op.operand(slot);
  if (!is_constant(module_, operand.value())) return size(operand, axis);
  SizeId& first = constants_of(op)[slot];
  if (!first) first = add_sizes(operand);
  return nth(first, axis);
}

bool GraphSizes::is_fixed(Tensor tensor) const {
  return is_constant(module_, tensor.value()) || about(tensor).is_fixed;
}

[[gnu::flatten]] LengthList GraphSizes::lengths(Tensor tensor, SizeId first) {
  LengthList list;
  for (size_t axis = 0, rank = tensor.rank(); axis < rank; ++axis) {
    list.push_back(first ? &system_.solution(nth(first, axis))
                         : system_.lengths().unchanged((*tensor.value().fact.shape)[axis]));
  }
  return list;
}

LengthList GraphSizes::lengths(Tensor tensor) {
  return tensor ? lengths(tensor, about(tensor).first) : LengthList{};
}

LengthList GraphSizes::operand_lengths(Operator op, size_t slot) {
  const std::span<SizeId> constants = constants_of(op);
  return slot < constants.size() && constants[slot] ? lengths(op.operand(slot), constants[slot])
                                                    : lengths(op.operand(slot));
}

bool GraphSizes::is_affected(Operator op) {
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
    if (any_changes(operand_lengths(op, slot))) return true;
  }
  for (size_t index = 0; index < op.node().results.size(); ++index) {
    if (any_changes(lengths(op.result(index)))) return true;
  }
  return false;
}

void GraphSizes::for_each_affected(const std::function<void(Operator)>& visit) {
  for (const GraphId id : graphs_) {
    for (const NodeId node : module_[id].schedule()) {
      const Operator op(module_, {id, node});
      if (is_affected(op)) visit(op);
    }
  }
}

void GraphSizes::add_graph(GraphId id) {
  PerGraph& graph = by_graph_[id.index()];
  if (!graph.first_operands.empty()) return;
  graph.first_operands.push_back(0);
  for (const Node& node : module_[id].nodes())
    graph.first_operands.push_back(graph.first_operands.back() +
                                   static_cast<uint32_t>(node.operands.size()));
  graph.constants.resize(graph.first_operands.back());
  graph.holds_no_sizes.resize(module_[id].nodes().size());
  graph.values.resize(module_[id].values().size());
  for (const NodeId node : module_[id].schedule()) add_operator({module_, {id, node}});
  graphs_.push_back(id);
}

void GraphSizes::add_operator(Operator op) {
  if (is_call(op)) {
    add_call(op);
  } else if (const auto shift = relative_shift_map(op)) {
    add_map(op, *shift);
    const size_t last = op.result().rank() - 1;
    relate_distances(system_, op, size(op.result(), last - 1), size(op.result(), last));
  } else if (op.is(OpCode::TOPK_V2) && same_shape(op.operand(0), op.result()) &&
             op.operand(1).numbers() && op.result().rank() > 0) {
    add_sorting(op);
  } else {
    const axes::AxisMap map = axes::axis_map(op);
    add_map(op, map);
    by_graph_[op.ref().graph.index()].holds_no_sizes[op.ref().node.index()] = std::ranges::all_of(
        map.holders, [](const auto& each) { return each.kind == axes::Holder::Kind::taps; });
  }
  indices_.add_operator(op);
  const TensorList operands = op.operands();
  const bool is_computed_once =
      !operands.empty() && !op.has(Trait::random) &&
      std::ranges::all_of(operands, [&](Tensor operand) { return !operand || is_fixed(operand); });
  for (const Tensor result : op.results()) {
    if (result) about(result).is_fixed = is_computed_once;
  }
}

void GraphSizes::add_sorting(Operator op) {
  axes::AxisMap map = axes::axis_map(op);
  const size_t last = op.result().rank() - 1;
  map.factors[map.results[0][last][0].index()].kind = Factor::Kind::addressed;
  add_map(op, map);
  relate_sorting(system_, op, operand_size(op, 0, last), size(op.result(), last));
}

// Where the two differ, as in a loop whose variable grows, nothing is known of other sizes.
void GraphSizes::tie_or_pin(Operator op, Tensor tensor, SizeId first, Tensor other) {
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    // A list that a loop cuts at its counter and joins again has a number only on each single trip.
    if (other.rank() == tensor.rank() && info(op.code()).family == Family::Loop &&
        other.value().producer && (*tensor.shape())[axis].is_number() &&
        !follows_from_input_sizes((*other.shape())[axis]))
      continue;
    const bool is_same = other.rank() == tensor.rank() && !is_constant(module_, other.value()) &&
                         (*other.shape())[axis] == (*tensor.shape())[axis];
    is_same ? system_.tie(nth(first, axis), size(other, axis))
            : system_.pin(nth(first, axis), op, tensor, axis);
  }
}

void GraphSizes::add_call(Operator op) {
  const bool is_loop = info(op.code()).family == Family::Loop;
  const std::vector<GraphId> callees = op.node().callees();
  for (const GraphId callee : callees) {
    add_graph(callee);
    const Graph& graph = module_[callee];
    const size_t first_argument = op.node().operands.size() - graph.inputs().size();
    for (size_t i = 0; i < graph.inputs().size(); ++i) {
      const Tensor argument = op.operand(first_argument + i);
      tie_or_pin(op, argument, operand_size(op, first_argument + i, 0),
                 {module_, {callee, graph.inputs()[i]}});
    }
    if (is_loop && callee == callees[0]) continue;
    for (size_t i = 0; i < graph.outputs().size() && i < op.node().results.size(); ++i) {
      const Tensor result = op.result(i);
      if (!result) continue;
      tie_or_pin(op, result, size(result, 0), {module_, {callee, graph.outputs()[i]}});
      if (is_loop) tie_or_pin(op, result, size(result, 0), {module_, {callee, graph.inputs()[i]}});
    }
  }
}

void GraphSizes::add_indices(const Address& address) {
  const auto size_of = [&](Operator op, size_t slot, size_t axis) {
    return operand_size(op, slot, axis);
  };
  if (index_tables_.relate(system_, address, size_of)) return;
  SizeIds axes;
  const size_t rank = address.op.operand(address.slot).rank();
  for (size_t axis = 0; axis + (address.column ? 1 : 0) < rank; ++axis)
    axes.push_back(operand_size(address.op, address.slot, axis));
  if (!relate_known_indices(system_, address, axes)) indices_.add_address(address);
}

bool GraphSizes::add_run_time_slice(Operator op, const Link& link, SizeId from, SizeId taken) {
  const bool has_known_count = follows_from_input_sizes(system_.old(taken));
  if (has_known_count && follows_from_input_sizes(link.start)) return false;
  const Role limit = op.is(OpCode::SLICE) ? Role::size : Role::end;
  const Role role = follows_from_input_sizes(link.start) ? limit : Role::begin;
  const Address address{.op = op,
                        .slot = op.slot(role),
                        .column = link.axis,
                        .axis = from,
                        .span = has_known_count ? taken : SizeId{}};
  indices_.add_address(address);
  relate_run_time_slice(system_, address, link.start, taken);
  return true;
}

void GraphSizes::add_links(Operator op, const axes::AxisMap& map, const SizeIds& factors) {
  PerAxis<LinkedSizes> windows;
  for (const Link& link : map.links) {
    if (link.kind == Link::Kind::window) {
      windows.push_back({link, factors[link.from[0].index()], factors[link.to[0].index()]});
    } else {
      add_link(op, link, factors);
    }
  }
  if (!windows.empty()) relate_windows(system_, op, map, windows);
}

void GraphSizes::add_link(Operator op, const Link& link, const SizeIds& factors) {
  const SizeIds from = sizes_of(link.from, factors);
  const SizeIds to = sizes_of(link.to, factors);
  switch (link.kind) {
    case Link::Kind::join: return relate_sum(system_, op, to[0], from);
    case Link::Kind::split: return relate_sum(system_, op, from[0], to);
    case Link::Kind::index:
      return add_indices({.op = op,
                          .slot = link.slot,
                          .column = link.column,
                          .axis = from[0],
                          .span = to.empty() ? SizeId{} : to[0]});
    case Link::Kind::slice: {
      const SizeId taken = to.empty() ? system_.add_size(1) : to[0];
      if (to.empty()) system_.pin(taken, op, op[Role::input], link.axis);
      if (add_run_time_slice(op, link, from[0], taken)) return;
      return relate_slice(system_, op, link, from[0], taken);
    }
    case Link::Kind::regroup: {
      Dim count = 1;
      for (const SizeId size : from) count = count * system_.old(size);
      const SizeId whole = system_.add_size(count);
      relate_product(system_, op, whole, from);
      return relate_product(system_, op, whole, to);
    }
    case Link::Kind::pad:
    case Link::Kind::crop: return relate_pad(system_, op, {link, from[0], to[0]});
    default: return relate_resampling(system_, op, {link, from[0], to[0]});
  }
}

void GraphSizes::add_search(Operator op, const axes::AxisMap& map) {
  if (info(op.code()).family != Family::ArgExtreme && !op.is(OpCode::TOPK_V2)) return;
  for (size_t axis = 0; axis < map.operands[0].size(); ++axis) {
    const bool is_searched = op.is(OpCode::TOPK_V2)
                                 ? axis + 1 == map.operands[0].size()
                                 : any_is(map, map.operands[0][axis], Factor::Kind::reduced);
    if (is_searched)
      indices_.add_search(op, op.result(map.results.size() - 1), operand_size(op, 0, axis));
  }
}

void GraphSizes::add_loose_ends(Operator op, const axes::AxisMap& map) {
  // What is computed from an input has its sizes from there.
  if (map.operands.empty() || !op.operand(0) || !is_fixed(op.operand(0))) return;
  SizeIds axes;
  for (size_t axis = 0; axis < map.operands[0].size(); ++axis)
    axes.push_back(operand_size(op, 0, axis));
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const bool takes_last = std::ranges::any_of(map.links, [&](const Link& link) {
      return link.kind == Link::Kind::slice && link.axis == axis &&
             link.start + 1 == system_.old(axes[axis]);
    });
    if (takes_last || any_is(map, map.operands[0][axis], Factor::Kind::reduced))
      system_.mark_loose_end(op, axes, axis);
  }
}

/// An operator's map, and the size of each of its factors.
struct GraphSizes::Mapped {
  Operator op;
  const axes::AxisMap& map;
  SizeIds factors{};
  /// The axes of size 1 that broadcast to a factor.
  std::map<axes::FactorId, SizeIds> stretched{};
};

void GraphSizes::add_axis(const Mapped& mapped, Tensor tensor, size_t axis, SizeId size,
                          const axes::Axis& parts) {
  const auto& [op, map, factors, stretched] = mapped;
  // An axis without factors cannot change, and neither can a fixed factor.
  if (parts.empty()) system_.pin(size, op, tensor, axis);
  for (const axes::FactorId id : parts) {
    if (map[id].kind == Factor::Kind::fixed) system_.pin(factors[id.index()], op, tensor, axis);
  }
  if (parts.size() == 1) return system_.tie(size, factors[parts[0].index()]);
  relate_product(system_, op, size, sizes_of(parts, factors));
}

void GraphSizes::add_operand(Mapped& mapped, size_t slot) {
  auto& [op, map, factors, stretched] = mapped;
  const Tensor operand = op.operand(slot);
  if (!operand || std::ranges::count(map.holders, slot, &axes::Holder::slot) > 0) return;
  const bool is_stored = is_constant(module_, operand.value());
  const bool never_varies = is_fixed(operand);
  const bool is_layer_weights = never_varies && holds_weights(op, slot);
  const bool is_uniform = is_stored && read_scalar(operand);
  for (size_t axis = 0; axis < map.operands[slot].size(); ++axis) {
    const axes::Axis& parts = map.operands[slot][axis];
    if (is_stretched(map, parts)) {
      if (!is_stored) stretched[parts[0]].push_back(size(operand, axis));
      continue;
    }
    const SizeId own = is_stored ? operand_size(op, slot, axis) : size(operand, axis);
    add_axis(mapped, operand, axis, own, parts);
    if (is_stored) mark_stored(system_, own, is_uniform);
    if (is_layer_weights || (never_varies && any_is(map, parts, Factor::Kind::contracted)))
      system_.pin(own, op, operand, axis);
  }
}

void GraphSizes::add_map(Operator op, const axes::AxisMap& map) {
  Mapped mapped{.op = op, .map = map};
  SizeIds& factors = mapped.factors;
  factors.reserve(map.factors.size());
  for (const Factor& factor : map.factors) {
    factors.push_back(system_.add_size(factor.size));
    if (factor.kind == Factor::Kind::created) system_.mark_stated(factors.back());
  }
  for (size_t slot = 0; slot < map.operands.size(); ++slot) add_operand(mapped, slot);
  for (const auto& [factor, operands] : mapped.stretched)
    relate_stretch(system_, op, factors[factor.index()], operands);
  add_links(op, map, factors);
  add_search(op, map);
  add_loose_ends(op, map);
  for (size_t index = 0; index < map.results.size(); ++index) {
    const Tensor result = op.result(index);
    for (size_t axis = 0; axis < map.results[index].size(); ++axis)
      add_axis(mapped, result, axis, size(result, axis), map.results[index][axis]);
  }
}

}  // namespace shaper::resize
