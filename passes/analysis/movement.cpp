#include "passes/analysis/movement.h"

#include <algorithm>
#include <numeric>

#include "passes/infer/shapes/axes.h"

namespace shaper {

Order identity(size_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), size_t{0});
  return order;
}

Order inverse(const Order& order) {
  Order result(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) result[order[axis]] = axis;
  return result;
}

Order compose(const Order& first, const Order& second) {
  Order result;
  for (const size_t axis : second) result.push_back(axis == new_axis ? axis : first[axis]);
  return result;
}

Dims permuted(const Dims& dims, const Order& order) {
  Dims result;
  for (const size_t axis : order) result.push_back(axis == new_axis ? Dim(1) : dims[axis]);
  return result;
}

std::optional<Order> permutation_of(Operator op) {
  if (!op.is(OpCode::TRANSPOSE) || op.node().touches_state ||
      !same_encoding(op[Role::input], op.result()) || !op.result().is_uniformly_encoded())
    return std::nullopt;
  const auto axes = op[Role::permutation].numbers();
  if (!axes) return std::nullopt;
  // Inference has refused what is no permutation.
  Order order;
  for (const int64_t axis : *axes) order.push_back(shapes::axis_of(axis, axes->size()));
  return order;
}

void Shuffle::remove(size_t block) {
  sizes.erase(sizes.begin() + block);
  order.erase(std::ranges::find(order, block));
  for (size_t& each : order) {
    if (each > block) --each;
  }
}

bool Shuffle::shorten() {
  if (const auto* unit = std::ranges::find(sizes, Dim(1)); unit != sizes.end()) {
    remove(static_cast<size_t>(unit - sizes.begin()));
    return true;
  }
  const auto* pair =
      std::ranges::adjacent_find(order, [](size_t a, size_t b) { return a + 1 == b; });
  if (pair == order.end()) return false;
  sizes[*pair] = sizes[*pair] * sizes[*pair + 1];
  remove(*pair + 1);
  return true;
}

Shuffle Shuffle::shortest() const {
  Shuffle shuffle = *this;
  while (shuffle.shorten()) continue;
  return shuffle;
}

std::optional<shapes::Cuts> cuts_of(Operator op) {
  const bool is_strided = op.is(OpCode::STRIDED_SLICE);
  const Shape input = op[Role::input].shape();
  const auto begin = op[Role::begin].integers();
  const auto extent = op[is_strided ? Role::end : Role::size].integers();
  if (!input || !begin || !extent || extent->size() != begin->size()) return std::nullopt;
  Needs met_already;
  if (!is_strided) {
    if (begin->size() != input->size()) return std::nullopt;
    return shapes::slice(met_already, *input, *begin, *extent);
  }
  const auto strides = op[Role::strides].integers();
  if (!strides || strides->size() != begin->size()) return std::nullopt;
  return shapes::strided_slice(met_already, *input, *begin, *extent, *strides,
                               op.options<schema::StridedSliceOptions>());
}

}  // namespace shaper
