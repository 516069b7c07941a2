// Each operator of a region moves or stays, and a tensor between the two kinds is transposed. So
// the best choice is a minimum cut, with the moves on the side of the source.

#include "passes/rewrite/layout/choice.h"

#include "passes/rewrite/layout/costs.h"
#include "passes/rewrite/layout/min_cut.h"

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

void charge_move(MinCut& cut, size_t move, int64_t cost) {
  if (cost > 0) cut.add_edge(move, cut.sink, cost);
  if (cost < 0) cut.add_edge(cut.source, move, -cost);
}

/// One order of one tensor, which is paid for if it is read.
struct Conversion {
  bool is_always_read = false;
  std::vector<size_t> read_if_moved;
  std::vector<size_t> read_if_kept;
  /// The costs depend on whether the producer moves. One is 0 if it then gives this order.
  std::optional<size_t> producer;
  int64_t cost_if_moved = 0;
  int64_t cost_if_kept = 0;

  [[nodiscard]] int64_t cost(const std::vector<bool>& moved) const {
    if (!is_read(moved)) return 0;
    return producer && moved[*producer] ? cost_if_moved : cost_if_kept;
  }

  [[nodiscard]] bool is_read(const std::vector<bool>& moved) const {
    const auto moves = [&](size_t move) { return moved[move]; };
    return is_always_read || std::ranges::any_of(read_if_moved, moves) ||
           !std::ranges::all_of(read_if_kept, moves);
  }

  // A cut cannot say that two operators on the same side need a conversion between them. Such a
  // reader counts as needing it whatever the producer does.
  void add_to(MinCut& cut) const {
    if (is_always_read) {
      if (producer) charge_move(cut, *producer, cost_if_moved - cost_if_kept);
      return;
    }
    const int64_t cost = std::max(cost_if_moved, cost_if_kept);
    const size_t from = producer && cost_if_kept == 0 ? *producer : cut.source;
    const size_t to = producer && cost_if_moved == 0 ? *producer : cut.sink;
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

/// What it costs to get from one order of a tensor to another.
using Price = std::function<int64_t(const Order& from, const Order& to)>;

void list_conversions(const Region& region, const Copies& tensor, Level level, const Price& price,
                      std::vector<Conversion>& list) {
  const Dims dims = *tensor.original().shape();
  const auto key = [&](const Order& order) {
    return level == Level::elements ? element_order(dims, order) : shape_order(dims, order);
  };
  std::map<Order, Conversion> conversions;
  for (const auto& [op, slot, copy] : tensor.readers) {
    if (level == Level::shape && is_reshape(op)) continue;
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
    conversion.producer = producer;
    conversion.cost_if_kept = order == kept ? 0 : price(kept, order);
    conversion.cost_if_moved = order == moved ? 0 : price(moved, order);
    list.push_back(std::move(conversion));
  }
}

/// A new TRANSPOSE asks no more of a runtime than the one that it replaces.
bool may_transpose(const Copies& tensor, Operator transpose) {
  const Tensor original = tensor.original();
  const Tensor known = transpose.operand(0);
  const bool has_kernel =
      (original.is_float() || original.type() == known.type()) &&
      original.shape()->size() <= std::max(portable_transpose_rank, known.shape()->size());
  return has_kernel || tensor.copies.size() > 1;
}

}  // namespace

std::optional<std::vector<bool>> choose_moves(const Region& region, Operator transpose, Goal goal) {
  std::vector<Conversion> conversions;
  for (const Copies& tensor : region.tensors()) {
    const auto transposing = [&](const Order& from, const Order& to) {
      if (!may_transpose(tensor, transpose)) return forbidden_cost;
      const double slowdown =
          goal == Goal::fewest_bytes ? 1 : transpose_slowdown(*tensor.original().shape(), from, to);
      return whole_cost(nominal_bytes(tensor.original()) * slowdown + operator_cost);
    };
    const auto reshaping = [](const Order&, const Order&) { return whole_cost(operator_cost); };
    list_conversions(region, tensor, Level::elements, transposing, conversions);
    list_conversions(region, tensor, Level::shape, reshaping, conversions);
  }
  const size_t count = region.moves().size();
  MinCut cut(count);
  for (const Conversion& conversion : conversions) conversion.add_to(cut);
  std::vector<int64_t> costs;
  for (const Move& move : region.moves()) {
    const int64_t cost = whole_cost(move.extra_cost + (goal == Goal::speed ? move.loop_cost : 0));
    charge_move(cut, costs.size(), cost);
    costs.push_back(cost);
  }
  std::vector<bool> moved = cut.solve();
  moved.resize(count);

  const std::vector<bool> none(count);
  int64_t change = 0;
  for (size_t move = 0; move < count; ++move) change += moved[move] ? costs[move] : 0;
  for (const Conversion& conversion : conversions)
    change += conversion.cost(moved) - conversion.cost(none);
  return change < 0 ? std::optional(moved) : std::nullopt;
}

}  // namespace shaper::layout
