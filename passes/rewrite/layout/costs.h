#pragma once

// Estimates of time on a CPU, measured on XNNPACK. The unit is one transposed byte.

#include "passes/rewrite/layout/order.h"

namespace shaper::layout {

/// What any operator costs, however small its tensors.
inline constexpr double operator_cost = 1024;

/// With a typical value for each symbol.
double nominal_bytes(Tensor tensor);

/// How many times its bytes a transposition between two element orders costs.
double transpose_slowdown(const Dims& dims, const Order& from, const Order& to);

/// What an operator does along the axes in which its tensors differ.
enum class Loops : uint8_t { broadcasting, reducing, copying };

/// What an operator loses if its tensors, which have these shapes of equal rank, take this order.
/// A gain counts as 0, as it is too uncertain to pay for a TRANSPOSE.
double cost_of_shorter_loops(Loops kind, const std::vector<Dims>& shapes, const Order& order);

}  // namespace shaper::layout
