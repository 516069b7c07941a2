// Each operator of a region moves or stays, and a tensor between the two kinds is transposed. So
// the best choice is a minimum cut, with the moves on the side of the source.

#include "passes/layout/choice.h"

#include "passes/layout/min_cut.h"

namespace shaper::layout {
namespace {

// Each is far above any sum of the one before.
constexpr double highest_cost = 0x1p36;
constexpr int64_t forbidden_cost = int64_t{1} << 50U;
constexpr int64_t uncuttable = int64_t{1} << 62U;

/// Every runtime transposes FLOAT32 up to this rank.
constexpr size_t portable_transpose_rank = 4;

int64_t whole_cost(double cost) {
  return static_cast<int64_t>(std::clamp(cost, -highest_cost, highest_cost));
}

/// One order of one tensor. It is paid for if it is read, and the producer does not give it.
struct Conversion {
  int64_t cost = 0;
  bool is_always_read = false;
  std::vector<size_t> read_if_moved;
  std::vector<size_t> read_if_kept;
  std::optional<size_t> producer;
  bool is_given_if_moved = false;
  bool is_given_if_kept = false;

  [[nodiscard]] bool is_needed(const std::vector<bool>& moved) const {
    if (producer && moved[*producer] ? is_given_if_moved : is_given_if_kept) return false;
    const auto moves = [&](size_t move) { return moved[move]; };
    return is_always_read || std::ranges::any_of(read_if_moved, moves) ||
           !std::ranges::all_of(read_if_kept, moves);
  }

  // A cut cannot say that two operators on the same side need a conversion between them. Such a
  // reader counts as needing it whatever the producer does.
  void add_to(MinCut& cut) const {
    if (is_given_if_kept && is_given_if_moved) return;
    const size_t from = is_given_if_kept ? *producer : cut.source;
    const size_t to = is_given_if_moved ? *producer : cut.sink;
    if (is_always_read) {
      if (is_given_if_kept || is_given_if_moved) cut.add_edge(from, to, cost);
      return;
    }
    if (!read_if_moved.empty()) {
      const size_t any_moved = cut.add_vertex();
      for (const size_t reader : read_if_moved) cut.add_edge(reader, any_moved, uncuttable);
      cut.add_edge(any_moved, to, cost);
    }
    if (!read_if_kept.empty()) {
      const size_t all_moved = cut.add_vertex();
      for (const size_t reader : read_if_kept) cut.add_edge(all_moved, reader, uncuttable);
      cut.add_edge(from, all_moved, cost);
    }
  }
};

/// Whether conversions are told apart by the order of the elements, or by their shape too.
enum class Level : uint8_t { elements, shape };

void list_conversions(const Region& region, const Copies& tensor, Level level, int64_t cost,
                      std::vector<Conversion>& list) {
  const Dims dims = *tensor.original().shape();
  const auto key = [&](const Order& order) {
    return level == Level::elements ? element_order(dims, order) : form_of(dims, order);
  };
  // A RESHAPE beside another one merges with it.
  const auto is_free = [&](Operator op) { return level == Level::shape && is_reshape(op); };
  if (is_free(tensor.original().producer())) return;

  std::map<Order, Conversion> conversions;
  for (const auto& [op, slot, copy] : tensor.readers) {
    if (is_free(op)) continue;
    const Order& order = tensor.copies[copy].order;
    const auto move = region.move_of(op);
    const Order kept = key(order);
    const Order moved = move ? key(compose(order, region.moves()[*move].operands[slot])) : kept;
    if (moved == kept) {
      conversions[kept].is_always_read = true;
    } else {
      conversions[kept].read_if_kept.push_back(*move);
      conversions[moved].read_if_moved.push_back(*move);
    }
  }
  const auto producer = region.move_of(tensor.original().producer());
  const Order kept = key(identity(dims.size()));
  const size_t result = tensor.original().value().result_slot;
  const Order moved = producer ? key(region.moves()[*producer].results[result]) : kept;
  for (auto& [order, conversion] : conversions) {
    conversion.cost = cost;
    conversion.producer = producer;
    conversion.is_given_if_kept = order == kept;
    conversion.is_given_if_moved = order == moved;
    list.push_back(std::move(conversion));
  }
}

/// A new TRANSPOSE asks no more of a runtime than the one that it replaces.
int64_t cost_of_transposing(const Copies& tensor, Operator transpose) {
  const Tensor original = tensor.original();
  const Tensor known = transpose.operand(0);
  const bool has_kernel =
      (original.is_float() || original.type() == known.type()) &&
      original.shape()->size() <= std::max(portable_transpose_rank, known.shape()->size());
  if (!has_kernel && tensor.copies.size() == 1) return forbidden_cost;
  return whole_cost(nominal_bytes(original) + operator_cost);
}

}  // namespace

std::optional<std::vector<bool>> choose_moves(const Region& region, Operator transpose, Goal goal) {
  std::vector<Conversion> conversions;
  for (const Copies& tensor : region.tensors()) {
    list_conversions(region, tensor, Level::elements, cost_of_transposing(tensor, transpose),
                     conversions);
    list_conversions(region, tensor, Level::shape, whole_cost(operator_cost), conversions);
  }
  const size_t count = region.moves().size();
  MinCut cut(count);
  for (const Conversion& conversion : conversions) conversion.add_to(cut);
  std::vector<int64_t> costs;
  for (const Move& move : region.moves()) {
    // Longer loops are too uncertain a gain to pay for a TRANSPOSE.
    const double loops = goal == Goal::speed ? std::max(move.loop_cost, 0.0) : 0;
    const int64_t cost = whole_cost(move.extra_cost + loops);
    if (cost > 0) cut.add_edge(costs.size(), cut.sink, cost);
    if (cost < 0) cut.add_edge(cut.source, costs.size(), -cost);
    costs.push_back(cost);
  }
  std::vector<bool> moved = cut.solve();
  moved.resize(count);

  const std::vector<bool> none(count);
  int64_t change = 0;
  for (size_t move = 0; move < count; ++move) change += moved[move] ? costs[move] : 0;
  for (const Conversion& conversion : conversions) {
    if (conversion.is_needed(moved)) change += conversion.cost;
    if (conversion.is_needed(none)) change -= conversion.cost;
  }
  return change < 0 ? std::optional(moved) : std::nullopt;
}

}  // namespace shaper::layout
