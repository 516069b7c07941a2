#include "passes/rewrite/layout/region.h"

namespace shaper::layout {
namespace {

// These keep the time linear in the size of the graph. Where a region ends for its size, the next
// one starts from the TRANSPOSE that it leaves there.
constexpr size_t most_moves = 1024;
constexpr size_t most_neighbours = 256;

/// Beyond what kernels transpose.
constexpr size_t highest_moved_rank = 8;

}  // namespace

Region::Region(const Patch& patch, Tensor start, const Order& order, Visits& visits)
    : patch_(patch), visits_(visits) {
  spread(start, order);
  while (moves_.size() < most_moves && !(arrivals_.empty() && arrivals_at_reshapes_.empty())) {
    std::deque<Arrival>& queue = arrivals_.empty() ? arrivals_at_reshapes_ : arrivals_;
    const Arrival next = std::move(queue.front());
    queue.pop_front();
    admit(next);
  }
}

std::optional<size_t> Region::move_of(Operator op) const {
  const auto found = move_indices_.find(op.ref().node.index());
  return found == move_indices_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Region::Place> Region::place_of(Tensor tensor) const {
  const auto found = places_.find(tensor.id());
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

void Region::spread(Tensor tensor, const Order& order) {
  if (!tensor.is_computed() || tensor.value().uses.size() > most_neighbours ||
      order.size() > highest_moved_rank || changes_nothing(*tensor.shape(), order))
    return;
  const auto reach = [&](Operator op, Port port) {
    if (!op || op.is(OpCode::TRANSPOSE) || move_of(op)) return;
    (is_reshape(op) ? arrivals_at_reshapes_ : arrivals_)
        .push_back({.op = op, .port = port, .order = order});
  };
  reach(tensor.producer(), {.is_result = true, .index = tensor.value().result_slot});
  for (const Use use : tensor.value().uses) reach(node(use.node), {.index = use.slot});
}

void Region::admit(const Arrival& arrival) {
  const Operator op = arrival.op;

  if (move_of(op) || visits_.are_spent(op.ref()) || !patch_.editor().effects().is_pure(op.ref()) ||
      op.node().operands.size() + op.node().results.size() > most_neighbours)
    return;
  std::optional<Move> move = find_move(op, arrival.port, arrival.order);
  if (!move) return;
  visits_.count(op.ref());
  for (size_t slot = 0; slot < move->operands.size(); ++slot) {
    if (!can_read(op.operand(slot), move->operands[slot])) return;
  }
  // A branch cannot return what LiteRT computes while it prepares, so such values stay as they are.
  const bool is_entry = patch_.editor().inference().is_entry(patch_.graph_id());
  for (size_t index = 0; index < move->results.size(); ++index) {
    const Tensor result = op.result(index);
    if ((!is_entry && result.value().fact.contents) || !gather_copies(result)) return;
  }
  move_indices_[op.ref().node.index()] = moves_.size();
  const Move& added = moves_.emplace_back(std::move(*move));
  for (size_t slot = 0; slot < added.operands.size(); ++slot)
    spread(op.operand(slot), without_units(added.operands[slot]));
  for (size_t index = 0; index < added.results.size(); ++index)
    spread(op.result(index), added.results[index]);
}

bool Region::can_read(Tensor operand, const Order& order) {
  if (!operand.is_computed()) return can_reorder_constant(patch_, operand, order);
  return operand.is_uniformly_encoded() && gather_copies(operand);
}

// False if it has too many readers.
bool Region::gather_copies(Tensor tensor) {
  if (place_of(tensor)) return true;
  for (size_t depth = 0; permutation_of(tensor.producer()) && tensor.producer().operand(0).shape();
       ++depth) {
    if (depth == most_neighbours) return false;
    tensor = tensor.producer().operand(0);
  }
  Copies found{.copies = {{.tensor = tensor, .order = identity(tensor.shape()->size())}}};
  for (size_t index = 0; index < found.copies.size(); ++index) {
    const Value& value = found.copies[index].tensor.value();
    if (found.copies.size() + found.readers.size() + value.uses.size() > most_neighbours)
      return false;
    if (value.is_output()) found.readers.push_back({.copy = index});
    for (const Use use : value.uses) {
      const Operator reader = node(use.node);
      if (const auto order = use.slot == 0 ? permutation_of(reader) : std::nullopt) {
        found.copies.push_back(
            {.tensor = reader.result(), .order = compose(found.copies[index].order, *order)});
      } else {
        found.readers.push_back({.op = reader, .slot = use.slot, .copy = index});
      }
    }
  }
  for (size_t index = 0; index < found.copies.size(); ++index)
    places_[found.copies[index].tensor.id()] = {.tensor = tensors_.size(), .copy = index};
  tensors_.push_back(std::move(found));
  return true;
}

}  // namespace shaper::layout
