#include "passes/analysis/inner_loops.h"

#include <algorithm>
#include <numeric>

namespace shaper {
namespace {

/// Kernels transpose square tiles of this side, and take as long for one that is partly filled.
constexpr double tile_side = 8;
/// A reduction adds up several rows in one loop.
constexpr double rows_reduced_at_once = 4;

/// The number of elements in the last axes of `order`, as far as they are neighbours in `other`.
double last_block(const Dims& dims, const Order& order, const Order& other) {
  const Order before(other.begin(), std::ranges::find(other, order.back()) + 1);
  const auto end = std::ranges::mismatch(order | std::views::reverse, before | std::views::reverse);
  return nominal_count(permuted(dims, Order(order.rbegin(), end.in1)));
}

}  // namespace

double nominal(Dim size, int64_t typical) {
  if (size.is_formula()) size = substitute(size, [typical](Symbol&) { return Dim(typical); });
  return static_cast<double>(std::max<int64_t>(size.number().value_or(typical), 1));
}

double nominal_count(std::span<const Dim> dims, int64_t typical) {
  return std::transform_reduce(dims.begin(), dims.end(), 1.0, std::multiplies(),
                               [typical](Dim size) { return nominal(size, typical); });
}

double nominal_bytes(Tensor tensor) {
  return nominal_count(tensor) *
         static_cast<double>(std::max<size_t>(byte_width(tensor.type()), 1));
}

// One loop covers the last axes as far as they are treated alike: all broadcast or reduced in the
// same tensors, or for a copy, up to the first that is cut.
double count_loops(Loops kind, std::span<const Dims> shapes, const Order& order) {
  const auto count = [](const Dims& dims) { return nominal_count(dims); };
  const Dims& largest = *std::ranges::max_element(shapes, {}, count);
  double loops = count(largest);
  PerAxis<bool> inner;
  for (const size_t axis : order | std::views::reverse) {
    if (largest[axis] == 1) continue;
    PerAxis<bool> differs;
    for (const Dims& dims : shapes) differs.push_back(!dims[axis].identical(largest[axis]));
    if (kind != Loops::copying && !inner.empty() && differs != inner) break;
    loops /= nominal(largest[axis]);
    inner = differs;
    if (kind == Loops::copying && std::ranges::count(differs, true) > 0) break;
  }
  const bool adds_rows = kind == Loops::reducing && std::ranges::count(inner, true) == 0;
  return adds_rows ? loops / rows_reduced_at_once : loops;
}

double transpose_slowdown(const Dims& dims, const Order& from, const Order& to) {
  return tile_side / std::min({tile_side, last_block(dims, from, to), last_block(dims, to, from)});
}

}  // namespace shaper
