#include "passes/rewrite/layout/costs.h"

#include <numeric>

namespace shaper::layout {
namespace {

constexpr int64_t typical_size = 64;
/// Kernels transpose square tiles of this side, and take as long for one that is partly filled.
constexpr double tile_side = 8;
constexpr double loop_start_cost = 80;
/// A reduction adds up several rows in one loop.
constexpr double rows_reduced_at_once = 4;
/// These take about a microsecond, which a graph with fewer operators is worth.
constexpr double free_loops = 256;

double nominal(Dim size) {
  if (size.is_formula()) size = substitute(size, [](Symbol&) { return Dim(typical_size); });
  return static_cast<double>(std::max<int64_t>(size.number().value_or(typical_size), 1));
}

double nominal_count(const Dims& dims) {
  return std::transform_reduce(dims.begin(), dims.end(), 1.0, std::multiplies(), nominal);
}

/// The number of elements in the last axes of `order`, as far as they are neighbours in `other`.
double last_block(const Dims& dims, const Order& order, const Order& other) {
  const Order before(other.begin(), std::ranges::find(other, order.back()) + 1);
  const auto end = std::ranges::mismatch(order | std::views::reverse, before | std::views::reverse);
  return nominal_count(permuted(dims, Order(order.rbegin(), end.in1)));
}

/// One loop covers the last axes as far as they are treated alike: all broadcast or reduced in the
/// same tensors, or for a copy, up to the first that is cut.
double count_loops(Loops kind, const std::vector<Dims>& shapes, const Order& order) {
  const Dims& largest = *std::ranges::max_element(shapes, {}, nominal_count);
  double loops = nominal_count(largest);
  std::vector<bool> inner;
  for (const size_t axis : order | std::views::reverse) {
    if (largest[axis] == 1) continue;
    std::vector<bool> differs;
    differs.reserve(shapes.size());
    for (const Dims& dims : shapes) differs.push_back(!dims[axis].identical(largest[axis]));
    if (kind != Loops::copying && !inner.empty() && differs != inner) break;
    loops /= nominal(largest[axis]);
    inner = differs;
    if (kind == Loops::copying && std::ranges::count(differs, true) > 0) break;
  }
  const bool adds_rows = kind == Loops::reducing && std::ranges::count(inner, true) == 0;
  return adds_rows ? loops / rows_reduced_at_once : loops;
}

}  // namespace

double nominal_bytes(Tensor tensor) {
  return nominal_count(*tensor.shape()) *
         static_cast<double>(std::max<size_t>(byte_width(tensor.type()), 1));
}

double transpose_slowdown(const Dims& dims, const Order& from, const Order& to) {
  return tile_side / std::min({tile_side, last_block(dims, from, to), last_block(dims, to, from)});
}

double cost_of_shorter_loops(Loops kind, const std::vector<Dims>& shapes, const Order& order) {
  const double added =
      count_loops(kind, shapes, order) - count_loops(kind, shapes, identity(order.size()));
  return loop_start_cost * std::max(added - free_loops, 0.0);
}

}  // namespace shaper::layout
