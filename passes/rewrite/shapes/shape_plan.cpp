#include "passes/rewrite/shapes/shape_plan.h"

#include "passes/edit/reshape_target.h"
#include "passes/rewrite/views/view.h"

namespace shaper::rewrite {
namespace {

// These keep the time linear: past its free steps, a move can only visit operators that few others
// have visited that late.
constexpr size_t free_steps = 48;
constexpr size_t most_late_visits_per_operand = 6;
constexpr size_t most_shapes = 8;

template <class Demands>
auto find_demand(Demands& demands, const Dims& shape) {
  return std::ranges::find_if(demands, [&](const auto& each) { return each.shape == shape; });
}

template <class Demands>
void add_demand(Demands& demands, const Dims& shape, int ports) {
  auto found = find_demand(demands, shape);
  if (found == demands.end()) found = demands.insert(found, {.shape = shape});
  found->ports += ports;
  if (found->ports == 0) demands.erase(found);
}

/// Delegates unpack such weights once, but only for an operator that reads them directly.
bool is_unpacked_constant(Tensor tensor) {
  const Operator op = tensor.producer();
  return (op.is(OpCode::DEQUANTIZE) || op.is(OpCode::DENSIFY)) && !op.operand(0).is_computed();
}

}  // namespace

ShapePlan::ShapePlan(const Pass& pass, Patch& patch, const Bans& bans)
    : pass_(pass), patch_(patch), bans_(bans) {
  const Graph& graph = pass.graph();
  views_.resize(graph.nodes().size());
  firsts_.resize(graph.values().size());
  std::vector<bool> is_returned(firsts_.size());
  std::vector<uint8_t> view_counts(firsts_.size());
  for (const NodeId node : graph.schedule()) {
    const Operator op = at(node);
    if (op.node().erased || !is_reshape(op)) continue;
    const Tensor input = viewed(op);
    if (!input) continue;
    const Tensor first = first_of(input);
    uint8_t& count = view_counts[first.id().index()];
    if (count == most_shapes || !can_dissolve(op, first, is_returned)) continue;
    views_[node.index()] = true;
    firsts_[op.result().id().index()] = first.id();
    if (count++ == 0) viewed_.push_back(first);
  }
}

// Each output needs a tensor of its own, so an alias set can stand for one at most.
bool ShapePlan::can_dissolve(Operator view, Tensor first, std::vector<bool>& is_returned) const {
  if (view.node().touches_state || first.is_plain_constant() || !takes_any_shape(first) ||
      !takes_any_shape(view.result()))
    return false;
  if (!view.result().value().is_output()) return true;
  if (is_returned[first.id().index()] || !patch_.can_replace(view.result(), first)) return false;
  is_returned[first.id().index()] = true;
  return true;
}

Tensor ShapePlan::first_of(Tensor tensor) const {
  const ValueId first = firsts_[tensor.id().index()];
  return first ? patch_.tensor(first) : tensor;
}

ShapePlan::AliasSet& ShapePlan::aliases_of(Tensor tensor) {
  const Tensor first = first_of(tensor);
  const auto [entry, is_new] = alias_sets_.try_emplace(first.id().index());
  AliasSet& aliases = entry->second;
  if (!is_new) return aliases;
  aliases.first = first;
  aliases.made = *first.shape();
  add_demand(aliases.demands, aliases.made, 1);
  if (const NodeId producer = first.value().producer)
    aliases.ports.push_back(
        {producer, at(producer).node().operands.size() + first.value().result_slot});
  for (std::vector members{first}; !members.empty();) {
    const Tensor member = members.back();
    members.pop_back();
    const Dims shape = *member.shape();
    if (member.value().is_output()) add_demand(aliases.demands, shape, 1);
    for (const Use use : member.value().uses) {
      if (is_view(use.node) && use.slot == 0) {
        members.push_back(at(use.node).result());
      } else {
        aliases.ports.push_back({use.node, use.slot});
        add_demand(aliases.demands, shape, 1);
      }
    }
  }
  return aliases;
}

ShapePlan::Candidate& ShapePlan::candidate_of(NodeId node) {
  const auto [entry, is_new] = candidates_.try_emplace(node.index());
  Candidate& candidate = entry->second;
  if (is_new) {
    candidate.flexible = FlexibleOperator::of(at(node));
    if (candidate.flexible) candidate.now = candidate.flexible->original();
  }
  return candidate;
}

std::vector<Dims> ShapePlan::shapes_of(Tensor first) {
  std::vector<Dims> shapes;
  if (!takes_any_shape(first)) return shapes;
  for (const Demand& demand : aliases_of(first).demands) shapes.push_back(demand.shape);
  return shapes;
}

bool ShapePlan::move(Tensor first, const Dims& from, const Dims& to, Goal goal) {
  requests_ = {{&aliases_of(first), from, to}};
  const bool keeps = spread() && meets(goal);
  finish_move(keeps);
  return keeps;
}

/// False if the move runs out of steps, or its first request is not met in full.
bool ShapePlan::spread() {
  size_t steps = 0;
  for (bool is_first = true; !requests_.empty(); is_first = false) {
    const Request request = std::move(requests_.front());
    requests_.pop_front();
    for (const Port port : request.aliases->ports) {
      Candidate& candidate = candidate_of(port.node);
      if (++steps > free_steps) {
        const size_t operands = at(port.node).node().operands.size();
        if (++candidate.late_visits > most_late_visits_per_operand * operands) return false;
      }
      if (candidate.flexible && candidate.now.shapes[port.index] == request.from)
        ask(port, request.to);
    }
    const std::vector<Demand>& demands = request.aliases->demands;
    if (is_first && find_demand(demands, request.from) != demands.end()) return false;
  }
  return true;
}

void ShapePlan::ask(Port port, const Dims& shape) {
  Candidate& candidate = candidate_of(port.node);
  std::vector<Arrangement> choices =
      candidate.flexible->arrangements(candidate.now, port.index, shape);
  Arrangement* best = nullptr;
  int least = 0;
  for (Arrangement& choice : choices) {
    const auto cost = disturbance(port.node, candidate, choice);
    if (!cost || (best != nullptr && *cost >= least)) continue;
    best = &choice;
    least = *cost;
  }
  if (best == nullptr) return;
  if (candidate.settled_ports == 0) saved_candidates_.emplace_back(&candidate, candidate.now);
  for (size_t index = 0; index < best->shapes.size(); ++index) {
    if (best->shapes[index] == candidate.now.shapes[index]) continue;
    candidate.settled_ports |= 1U << index;
    change_port({port.node, index}, candidate.now.shapes[index], best->shapes[index]);
  }
  candidate.now = std::move(*best);
}

/// How much an arrangement asks of other operators. Nothing if it takes back part of this move.
std::optional<int> ShapePlan::disturbance(NodeId node, const Candidate& candidate,
                                          const Arrangement& next) {
  constexpr int for_new_shape = 100;
  const auto [first_ban, last_ban] = bans_.equal_range(node);
  const auto is_next = [&](const auto& ban) { return !ban.second || ban.second == next.shapes; };
  if (std::any_of(first_ban, last_ban, is_next)) return std::nullopt;
  int cost = 0;
  for (size_t index = 0; index < next.shapes.size(); ++index) {
    if (next.shapes[index] == candidate.now.shapes[index]) continue;
    if (((candidate.settled_ports >> index) & 1U) != 0) return std::nullopt;
    const Tensor tensor = at_port(at(node), index);
    ++cost;
    if (tensor.is_plain_constant()) continue;
    const std::vector<Demand>& demands = aliases_of(tensor).demands;
    if (find_demand(demands, next.shapes[index]) == demands.end()) cost += for_new_shape;
  }
  return cost;
}

// A constant takes any shape for free, and so does an alias set that is there in that shape
// already.
void ShapePlan::change_port(Port port, const Dims& from, const Dims& to) {
  const Operator op = at(port.node);
  const Tensor tensor = at_port(op, port.index);
  if (tensor.is_plain_constant()) return;
  AliasSet& aliases = aliases_of(tensor);
  const auto [saved, is_new] = saved_alias_sets_.try_emplace(&aliases);
  if (is_new) saved->second = {.demands = aliases.demands, .made = aliases.made};
  if (std::ranges::count(saved->second.asked, to) == 0) saved->second.asked.push_back(to);
  if (find_demand(aliases.demands, to) == aliases.demands.end())
    requests_.push_back({&aliases, from, to});
  add_demand(aliases.demands, to, 1);
  add_demand(aliases.demands, from, -1);
  if (port.index >= op.node().operands.size()) aliases.made = to;
}

// A view whose target is computed can stay as it is, but none is made.
bool ShapePlan::can_be_written(const AliasSet& aliases, const SavedAliasSet& before) {
  if (aliases.demands.size() > 1 && is_unpacked_constant(aliases.first)) return false;
  const bool is_remade = aliases.is_remade || aliases.made != before.made;
  return std::ranges::all_of(aliases.demands, [&](const Demand& demand) {
    return demand.shape == aliases.made || portable_target(demand.shape) ||
           (!is_remade && std::ranges::count(before.asked, demand.shape) == 0);
  });
}

bool ShapePlan::meets(Goal goal) const {
  const auto is_high = [](const Demand& demand) { return demand.shape.size() > common_rank; };
  ptrdiff_t more_reshapes = 0;
  ptrdiff_t more_high_ranks = 0;
  for (const auto& [aliases, before] : saved_alias_sets_) {
    if (!can_be_written(*aliases, before)) return false;
    more_reshapes += std::ssize(aliases->demands) - std::ssize(before.demands);
    more_high_ranks += std::ranges::count_if(aliases->demands, is_high) -
                       std::ranges::count_if(before.demands, is_high);
  }
  return goal == Goal::fewer_reshapes ? more_reshapes < 0
                                      : more_reshapes <= 0 && more_high_ranks < 0;
}

void ShapePlan::finish_move(bool keeps) {
  for (auto& [aliases, before] : saved_alias_sets_) {
    if (keeps) {
      aliases->is_changed = true;
      aliases->is_remade = aliases->is_remade || aliases->made != before.made;
    } else {
      aliases->demands = std::move(before.demands);
      aliases->made = std::move(before.made);
    }
  }
  for (auto& [candidate, before] : saved_candidates_) {
    candidate->settled_ports = 0;
    candidate->is_changed = candidate->is_changed || keeps;
    if (!keeps) candidate->now = std::move(before);
  }
  // `clear` would keep the buckets of the largest move, and walk them after each later one.
  saved_alias_sets_ = decltype(saved_alias_sets_)();
  saved_candidates_.clear();
  is_changed_ = is_changed_ || keeps;
}

}  // namespace shaper::rewrite
