#include "passes/rewrite/layout/move.h"

#include "passes/edit/axis_change.h"
#include "passes/edit/reshape_target.h"
#include "passes/rewrite/layout/costs.h"

namespace shaper::layout {
namespace {

using enum OpCode;

Tensor tensor_at(Operator op, Port port) {
  return port.is_result ? op.result(port.index) : op.operand(port.index);
}

Dims dims_at(Operator op, Port port) { return *tensor_at(op, port).shape(); }

const axes::Axes& axes_at(const axes::AxisMap& map, Port port) {
  return (port.is_result ? map.results : map.operands)[port.index];
}

/// The move that changes nothing; none if a tensor is omitted or unranked.
std::optional<Move> stay(Operator op) {
  Move move{.op = op};
  for (const Tensor operand : op.operands()) {
    if (!operand.shape()) return std::nullopt;
    move.operands.push_back(identity(operand.shape()->size()));
  }
  for (size_t index = 0; index < op.node().results.size(); ++index) {
    const Tensor result = op.result(index);
    if (!result.shape() || !result.is_uniformly_encoded()) return std::nullopt;
    move.results.push_back(identity(result.shape()->size()));
  }
  return move;
}

// Reshapes.

/// The factors of these axes in turn, but for those of size 1.
Order factors_in_order(const axes::AxisMap& map, const axes::Axes& axes, const Order& order) {
  Order factors;
  for (const size_t axis : order) {
    for (const axes::FactorId factor : axes[axis]) {
      if (map[factor].size != 1) factors.push_back(factor.index());
    }
  }
  return factors;
}

/// The order of `axes` that has these factors in turn. Axes of size 1 keep their places.
std::optional<Order> order_with_factors(const axes::AxisMap& map, const axes::Axes& axes,
                                        const Order& factors) {
  Order places;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (!factors_in_order(map, axes, {axis}).empty()) places.push_back(axis);
  }
  Order sorted = places;
  std::ranges::sort(sorted, {}, [&](size_t axis) {
    return std::ranges::find(factors, factors_in_order(map, axes, {axis}).front());
  });
  Order order = identity(axes.size());
  for (size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return factors_in_order(map, axes, order) == factors ? std::optional(order) : std::nullopt;
}

bool keeps_shape(const Move& move) {
  return permuted(*move.op.operand(0).shape(), move.operands[0]) ==
         permuted(*move.op.result().shape(), move.results[0]);
}

bool move_reshape(Move& move, Port port, const Order& order) {
  const Operator op = move.op;
  if (port.index != 0 || !same_encoding(op.operand(0), op.result())) return false;
  const axes::AxisMap map = axes::axis_map(op);
  const Port other{.is_result = !port.is_result};
  const auto follows = order_with_factors(map, axes_at(map, other),
                                          factors_in_order(map, axes_at(map, port), order));
  if (!follows || !map.links.empty()) return false;
  if (keeps_shape(move)) move.extra_cost += operator_cost;
  move[port] = order;
  move[other] = *follows;
  if (keeps_shape(move)) move.extra_cost -= operator_cost;
  const Dims result = *op.result().shape();
  return portable_target(result) ||
         (op.is(RESHAPE) && op[Role::target].shape() == Dims{std::ssize(result)} &&
          std::ranges::count(result, 0) == 0);
}

Tensor add_moved_reshape(Patch& patch, const Move& move, const Tensors& operands) {
  const Dims dims = permuted(*move.op.result().shape(), move.results[0]);
  if (operands[0].shape() == dims) return operands[0];
  if (const auto target = portable_target(dims)) return patch.reshape_by(operands[0], *target);
  const Tensor target = reordered_list(patch, operands[1], move.results[0]);
  return patch.reshape_by(operands[0], target);
}

// Matrix products.

struct Adjoints {
  bool left = false;
  bool right = false;
};

bool swaps_factors(const Move& move) { return !std::ranges::is_sorted(move.results[0]); }

/// The transpose of `a b` is the product of the transposes of `b` and `a`.
Adjoints adjoints_after(const Move& move) {
  const auto& options = move.op.options<schema::BatchMatMulOptions>();
  if (swaps_factors(move)) return {.left = !options.adjoint_rhs(), .right = !options.adjoint_lhs()};
  return {.left = options.adjoint_lhs() == std::ranges::is_sorted(move.operands[0]),
          .right = options.adjoint_rhs() == std::ranges::is_sorted(move.operands[1])};
}

/// Kernels pack the right factor in either order, but first transpose an adjoint left one.
double cost_of_adjoints(const Move& move) {
  return adjoints_after(move).left ? nominal_bytes(move.op.operand(swaps_factors(move) ? 1 : 0))
                                   : 0;
}

bool move_product(Move& move, Port port, const Order& order) {
  const Operator op = move.op;
  if (order.size() < 2) return false;
  Order swapped = identity(order.size());
  std::swap(swapped[order.size() - 2], swapped.back());
  const Dims dims = dims_at(op, port);
  if (element_order(dims, order) != element_order(dims, swapped) ||
      std::ranges::is_sorted(element_order(dims, order)))
    return false;
  const bool is_float = op.operand(0).is_float() && op.operand(1).is_float();
  // Weights are packed once, and only as the right factor.
  if (port.is_result ? !is_float || std::ranges::any_of(op.operands(), may_be_weights)
                     : may_be_weights(tensor_at(op, port)) || (port.index == 0 && !is_float))
    return false;
  move.extra_cost = -cost_of_adjoints(move);
  move[port] = swapped;
  move.extra_cost += cost_of_adjoints(move);
  return true;
}

Tensors add_moved_product(Patch& patch, const Move& move, Tensors operands) {
  const Adjoints adjoints = adjoints_after(move);
  if (swaps_factors(move)) std::swap(operands[0], operands[1]);
  const bool is_asymmetric =
      move.op.options<schema::BatchMatMulOptions>().asymmetric_quantize_inputs();
  return patch.copy(
      move.op, operands,
      patch.make(schema::CreateBatchMatMulOptions, adjoints.left, adjoints.right, is_asymmetric));
}

// Operators that take any axes.

/// A tensor that holds data, and for each of its axes the one of the operator's widest tensor.
struct Aligned {
  Port port;
  Order axes;
};

/// Results come first.
std::vector<Port> data_ports(const Move& move) {
  std::vector<Port> ports;
  for (size_t index = 0; index < move.results.size(); ++index)
    ports.push_back({.is_result = true, .index = index});
  for (size_t slot = 0; slot < move.operands.size(); ++slot) {
    if (holds_data(move.op, move.map, slot)) ports.push_back({.index = slot});
  }
  return ports;
}

bool aligns_at_back(Operator op) { return op.has(Trait::elementwise) || op.is(BROADCAST_TO); }

std::optional<Order> align(const Move& move, Port port, Port widest) {
  const axes::Axes& own = axes_at(move.map, port);
  const axes::Axes& all = axes_at(move.map, widest);
  if (own.size() == all.size() || aligns_at_back(move.op))
    return part(identity(all.size()), all.size() - own.size());
  Order found;
  for (const axes::Axis& axis : own) {
    const auto link = std::ranges::find(move.map.links, axis, &axes::Link::to);
    const auto* same = std::ranges::find(all, link == move.map.links.end() ? axis : link->from);
    if (same == all.end()) return std::nullopt;
    found.push_back(static_cast<size_t>(same - all.begin()));
  }
  return found;
}

/// Each axis that the tensor lacks stays behind the one that it follows.
Order widened(const Order& axes, const Order& order, size_t rank) {
  Order result = identity(axes.front());
  for (const size_t axis : order) {
    const size_t end = axis + 1 < axes.size() ? axes[axis + 1] : rank;
    for (size_t wide = axes[axis]; wide < end; ++wide) result.push_back(wide);
  }
  return result;
}

/// An operand that broadcasts needs an axis of size 1 for each that it lacks, except in front.
Order narrowed(const Order& axes, const Order& widest, bool broadcasts) {
  Order result;
  for (const size_t wide : widest) {
    if (const auto* own = std::ranges::find(axes, wide); own != axes.end()) {
      result.push_back(static_cast<size_t>(own - axes.begin()));
    } else if (broadcasts && !result.empty()) {
      result.push_back(new_axis);
    }
  }
  return result;
}

double cost_of_loops(const Move& move, const std::vector<Aligned>& tensors) {
  const Operator op = move.op;
  std::vector<Dims> shapes;
  for (const auto& [port, axes] : tensors) {
    const Dims own = dims_at(op, port);
    Dims& dims = shapes.emplace_back(move.widest.size(), 1);
    for (size_t axis = 0; axis < axes.size(); ++axis) dims[axes[axis]] = own[axis];
  }
  if (info(op.code()).family == Family::Reduction)
    return cost_of_shorter_loops(Loops::reducing, shapes, move.widest);
  return cost_of_shorter_loops(aligns_at_back(op) ? Loops::broadcasting : Loops::copying, shapes,
                               move.widest);
}

/// The fast kernels of PRELU need slopes along the last axis.
bool has_slopes_last(const Move& move) {
  const Dims dims = permuted(*move.op[Role::alpha].shape(), move.operands[1]);
  return dims.empty() || product(part(dims, 0, dims.size() - 1)) == 1;
}

bool move_any_axes(Move& move, Port port, const Order& order) {
  const Operator op = move.op;
  move.map = axes::axis_map(op);
  // LiteRT reverses several axes only if they are neighbours.
  if (!takes_any_change(op, move.map) ||
      (op.is(REVERSE_V2) && element_count(op[Role::axes].shape()) != 1))
    return false;
  const std::vector<Port> ports = data_ports(move);
  const Port widest =
      *std::ranges::max_element(ports, {}, [&](Port each) { return move[each].size(); });
  const size_t rank = move[widest].size();
  std::vector<Aligned> tensors;
  for (const Port each : ports) {
    const auto axes = align(move, each, widest);
    if (!axes) return false;
    tensors.push_back({.port = each, .axes = *axes});
    if (each.is_result == port.is_result && each.index == port.index)
      move.widest = widened(*axes, order, rank);
  }
  if (move.widest.empty()) return false;
  for (const auto& [each, axes] : tensors) {
    const bool is_single = element_count(dims_at(op, each)) == 1;
    move[each] = narrowed(axes, move.widest, aligns_at_back(op) && !is_single);
  }
  move.loop_cost = cost_of_loops(move, tensors);
  return !op.is(PRELU) || has_slopes_last(move);
}

bool move_rows(Move& move, const Order& order) {
  move.operands[0] = move.results[0] = order;
  return order.back() == order.size() - 1;
}

}  // namespace

std::optional<Move> find_move(Operator op, Port port, const Order& order) {
  std::optional<Move> move = stay(op);
  if (!move) return std::nullopt;
  const auto works = [&] {
    if (is_reshape(op)) return move_reshape(*move, port, order);
    if (op.is(BATCH_MATMUL)) return move_product(*move, port, order);
    if (op.is(SOFTMAX) || op.is(LOG_SOFTMAX)) return move_rows(*move, order);
    return move_any_axes(*move, port, order);
  };
  return works() ? std::move(move) : std::nullopt;
}

Tensors add_moved(Patch& patch, const Move& move, const Tensors& operands) {
  if (is_reshape(move.op)) return {add_moved_reshape(patch, move, operands)};
  if (move.op.is(BATCH_MATMUL)) return add_moved_product(patch, move, operands);
  return copy_with_axes(patch, move.op, AxisChange::permuting(move.widest), operands);
}

}  // namespace shaper::layout
