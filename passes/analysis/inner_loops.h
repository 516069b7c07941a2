#pragma once

// How a CPU kernel walks over its tensors. Each inner loop that it starts costs as much as dozens
// of elements do.

#include "passes/analysis/movement.h"

namespace shaper {

inline constexpr int64_t typical_size = 64;

/// With `typical` for each symbol, and at least 1. Only speed may depend on it.
double nominal(Dim size, int64_t typical = typical_size);
double nominal_count(std::span<const Dim> dims, int64_t typical = typical_size);
inline double nominal_count(Tensor tensor, int64_t typical = typical_size) {
  const Shape& shape = tensor.value().fact.shape;
  return shape ? nominal_count(*shape, typical) : 1;
}
double nominal_bytes(Tensor tensor);

/// What an operator does along the axes in which its tensors differ.
enum class Loops : uint8_t { broadcasting, reducing, copying };

/// For tensors of these shapes, which have one rank, if they are stored in this order.
double count_loops(Loops kind, std::span<const Dims> shapes, const Order& order);

/// How many times as long a transposition between two element orders takes as one of large
/// matrices.
double transpose_slowdown(const Dims& dims, const Order& from, const Order& to);

}  // namespace shaper
