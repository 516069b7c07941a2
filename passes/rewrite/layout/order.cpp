#include "passes/rewrite/layout/order.h"

#include "passes/edit/reshape_target.h"

namespace shaper::layout {
namespace {

/// As the patch wants it: over the constant with the new axes in front.
Order padded_permutation(Tensor constant, const Order& order) {
  const size_t added = order.size() - constant.shape()->size();
  Order permutation;
  size_t next_added = 0;
  for (const size_t axis : order)
    permutation.push_back(axis == new_axis ? next_added++ : axis + added);
  return permutation;
}

}  // namespace

Order without_units(const Order& order) {
  Order result;
  std::ranges::remove_copy(order, std::back_inserter(result), new_axis);
  return result;
}

Order shape_order(const Dims& dims, Order order) {
  for (size_t& axis : order) {
    if (axis != new_axis && dims[axis] == 1) axis = new_axis;
  }
  return order;
}

Order element_order(const Dims& dims, const Order& order) {
  return without_units(shape_order(dims, order));
}

bool changes_nothing(const Dims& dims, const Order& order) {
  return shape_order(dims, order) == shape_order(dims, identity(dims.size()));
}

Tensor reordered(Patch& patch, Tensor input, const Order& order) {
  const Dims dims = *input.shape();
  if (changes_nothing(dims, order)) return input;
  const auto target = portable_target(permuted(dims, order));
  if (target && std::ranges::is_sorted(element_order(dims, order)))
    return patch.reshape_by(input, *target);
  const Order own = without_units(order);
  Tensor result = changes_nothing(dims, own) ? input : patch.transpose_by(input, own);
  if (own.size() == order.size()) return result;
  if (target) return patch.reshape_by(result, *target);
  for (size_t axis = 0; axis < order.size(); ++axis) {
    if (order[axis] == new_axis) result = patch.expand_dims(result, axis);
  }
  return result;
}

bool can_reorder_constant(const Patch& patch, Tensor constant, const Order& order) {
  return changes_nothing(*constant.shape(), order) ||
         patch.can_transpose(constant, padded_permutation(constant, order));
}

Tensor reordered_constant(Patch& patch, Tensor constant, const Order& order) {
  if (changes_nothing(*constant.shape(), order)) return constant;
  return patch.transposed(constant, padded_permutation(constant, order));
}

}  // namespace shaper::layout
