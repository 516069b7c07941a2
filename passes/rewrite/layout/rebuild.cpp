#include "passes/rewrite/layout/rebuild.h"

namespace shaper::layout {
namespace {

/// The new copies of one tensor. Orders are of the old original's axes.
class Supply {
 public:
  /// `source` holds the original in the permutation `order`. Copies take the place of `place`.
  Supply(Patch& patch, Dims dims, NodeRef place, Tensor source, const Order& order)
      : patch_(patch), dims_(std::move(dims)), place_(place), source_{source, order} {
    note(source_);
  }

  Tensor in(const Order& order) {
    if (const auto same = by_shape_order_.find(shape_order(dims_, order));
        same != by_shape_order_.end())
      return same->second;
    // A permutation comes first, so that all shapes of the same bytes share one TRANSPOSE.
    const Copies::Copy from = with_elements_in(order);
    const Tensor made = convert(from, order);
    return by_shape_order_[shape_order(dims_, order)] = made;
  }

  /// A copy that holds the elements in this order, whatever its shape.
  Copies::Copy with_elements_in(const Order& order) {
    const Order key = element_order(dims_, order);
    if (!permutations_.contains(key)) {
      const Order permutation = without_units(order);
      note({.tensor = convert(source_, permutation), .order = permutation});
    }
    return permutations_.at(key);
  }

 private:
  Tensor convert(const Copies::Copy& from, const Order& order) {
    patch_.move_to({patch_.module(), place_});
    return reordered(patch_, from.tensor, compose(inverse(from.order), order));
  }

  void note(const Copies::Copy& copy) {
    permutations_[element_order(dims_, copy.order)] = copy;
    by_shape_order_[shape_order(dims_, copy.order)] = copy.tensor;
  }

  Patch& patch_;
  Dims dims_;
  NodeRef place_;
  Copies::Copy source_;
  std::map<Order, Copies::Copy> permutations_;
  std::map<Order, Tensor> by_shape_order_;
};

class RegionWriter {
 public:
  RegionWriter(Patch& patch, const Region& region, const std::vector<bool>& chosen)
      : patch_(patch), region_(region), chosen_(chosen) {}

  void run() {
    for (size_t index = 0; index < region_.tensors().size(); ++index) {
      const Copies& tensor = region_.tensors()[index];
      if (!moves(tensor.original().producer()) && has_reader_in_new_order(tensor))
        supply(index, tensor.original(), tensor.copies.front().order);
    }
    const std::vector<const Move*> sorted = chosen_with_producers_first();
    for (const Move* move : sorted) add(*move);

    for (auto& [index, fresh] : supplies_) {
      const Copies& tensor = region_.tensors()[index];
      for (const size_t copy : copies_still_read(tensor))
        replace(tensor.copies[copy].tensor, fresh.in(tensor.copies[copy].order));
    }
  }

 private:
  [[nodiscard]] bool moves(Operator op) const {
    const auto move = region_.move_of(op);
    return move && chosen_[*move];
  }

  [[nodiscard]] bool has_reader_in_new_order(const Copies& tensor) const {
    return std::ranges::any_of(tensor.readers, [&](const Copies::Reader& reader) {
      return moves(reader.op) &&
             !changes_nothing(*reader.op.operand(reader.slot).shape(),
                              region_.moves()[*region_.move_of(reader.op)].operands[reader.slot]);
    });
  }

  /// Those that the graph's caller or an operator that stays reads, but for an original that stays.
  [[nodiscard]] std::set<size_t> copies_still_read(const Copies& tensor) const {
    std::set<size_t> read;
    for (const Copies::Reader& reader : tensor.readers) {
      if (!moves(reader.op)) read.insert(reader.copy);
    }
    if (!moves(tensor.original().producer())) read.erase(0);
    return read;
  }

  // Positions do not tell, as a node that an edit adds shares its position with others.
  [[nodiscard]] std::vector<const Move*> chosen_with_producers_first() const {
    std::vector<size_t> waits(chosen_.size());
    std::vector<std::vector<size_t>> followers(chosen_.size());
    for (const Copies& tensor : region_.tensors()) {
      const Operator producer = tensor.original().producer();
      for (const Copies::Reader& reader : tensor.readers) {
        if (!moves(producer) || !moves(reader.op)) continue;
        followers[*region_.move_of(producer)].push_back(*region_.move_of(reader.op));
        ++waits[*region_.move_of(reader.op)];
      }
    }
    std::vector<size_t> ready;
    for (size_t move = 0; move < chosen_.size(); ++move) {
      if (chosen_[move] && waits[move] == 0) ready.push_back(move);
    }
    std::vector<const Move*> sorted;
    for (size_t next = 0; next < ready.size(); ++next) {
      sorted.push_back(&region_.moves()[ready[next]]);
      for (const size_t follower : followers[ready[next]]) {
        if (--waits[follower] == 0) ready.push_back(follower);
      }
    }
    return sorted;
  }

  void supply(size_t index, Tensor source, const Order& order) {
    const Tensor original = region_.tensors()[index].original();
    const Graph& graph = patch_.module()[patch_.graph_id()];
    const auto position = [&](Use use) { return graph[use.node].position; };
    const Value& value = original.value();
    const NodeId first =
        value.producer ? value.producer : std::ranges::min(value.uses, {}, position).node;
    supplies_.try_emplace(index, patch_, *original.shape(), NodeRef{patch_.graph_id(), first},
                          source, order);
  }

  Tensor operand_for(const Move& move, size_t slot) {
    const Tensor old = move.op.operand(slot);
    const auto place = region_.place_of(old);
    patch_.move_to(move.op);
    if (!old.is_computed()) return reordered_constant(patch_, old, move.operands[slot]);
    const auto found = supplies_.find(place->tensor);
    if (found == supplies_.end()) return old;
    const Order order =
        compose(region_.tensors()[place->tensor].copies[place->copy].order, move.operands[slot]);
    return is_reshape(move.op) && slot == 0 ? found->second.with_elements_in(order).tensor
                                            : found->second.in(order);
  }

  void add(const Move& move) {
    Tensors operands;
    operands.reserve(move.operands.size());
    for (size_t slot = 0; slot < move.operands.size(); ++slot)
      operands.push_back(operand_for(move, slot));
    patch_.move_to(move.op);
    const Tensors results = add_moved(patch_, move, operands);
    for (size_t index = 0; index < results.size(); ++index)
      supply(region_.place_of(move.op.result(index))->tensor, results[index], move.results[index]);
  }

  void replace(Tensor old, Tensor fresh) {
    if (!patch_.can_replace(old, fresh)) {
      // An input or another output has to be copied.
      patch_.move_to(old.producer());
      fresh = patch_.transpose_by(fresh, identity(fresh.rank()));
    }
    patch_.replace(old, fresh);
  }

  Patch& patch_;
  const Region& region_;
  const std::vector<bool>& chosen_;
  /// By the index among the region's tensors, for those that change.
  std::map<size_t, Supply> supplies_;
};

}  // namespace

void rebuild(Patch& patch, const Region& region, const std::vector<bool>& chosen) {
  RegionWriter(patch, region, chosen).run();
}

}  // namespace shaper::layout
