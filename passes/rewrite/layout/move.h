#pragma once

// How one operator can work on tensors in other orders.

#include "passes/analysis/axes/axis_map.h"
#include "passes/rewrite/layout/order.h"

namespace shaper::layout {

/// One of an operator's tensors.
struct Port {
  bool is_result = false;
  size_t index = 0;
};

struct Move {
  Operator op;
  /// The order of each tensor after the move. Only an operand's may have new axes.
  std::vector<Order> operands;
  std::vector<Order> results;
  /// What the operator itself then costs more, in transposed bytes.
  double extra_cost = 0;
  /// The same for its inner loops getting shorter.
  double loop_cost = 0;

  /// Only for an operator that takes any axes: its map, and the order of its widest tensor.
  axes::AxisMap map;
  Order widest;

  Order& operator[](Port port) { return (port.is_result ? results : operands)[port.index]; }
};

/// The move that gives one tensor of `op` this permutation, if there is one.
std::optional<Move> find_move(Operator op, Port port, const Order& order);

/// Adds the moved operator, on operands in their new orders, and returns its results.
Tensors add_moved(Patch& patch, const Move& move, const Tensors& operands);

}  // namespace shaper::layout
