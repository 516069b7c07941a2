#include "passes/rewrite/views/view.h"

#include <algorithm>
#include <numeric>

#include "passes/edit/reshape_target.h"
#include "passes/infer/shapes/axes.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;

/// What LiteRT works out a -1 from when another size of the target is 0.
Dim nonzero_product(const Shape& shape) {
  if (!shape) return Dim::unknown();
  return std::accumulate(shape->begin(), shape->end(), Dim(1),
                         [](Dim total, Dim size) { return total * max(size, 1); });
}

bool may_hold_zero_beside_stretch(const Dims& target) {
  for (size_t stretch = 0; stretch < target.size(); ++stretch) {
    if (range(target[stretch]).min < 0 &&
        std::ranges::any_of(
            shapes::remove_axis(target, stretch), [](Dim size) { return range(size).contains(0); }))
      return true;
  }
  return false;
}

}  // namespace

bool has_movable_elements(Tensor tensor) {
  const Shape& shape = tensor.value().fact.shape;
  return shape && byte_width(tensor.type()) > 0 && !tensor.value().is_variable() &&
         tensor.is_uniformly_encoded() &&
         std::ranges::none_of(*shape, [](Dim size) { return size.is_unknown() || size == 0; });
}

// Only a 0 in the target makes more of the input's shape count than its number of elements.
bool can_reshape_instead(Operator reshape, Tensor input) {
  const Tensor operand = reshape[Role::target];
  const auto target = operand.integers();
  // To luci, a constant 0 copies a size of the input.
  if (std::ranges::count(items(reshape.options<schema::ReshapeOptions>().new_shape()), 0) > 0 ||
      (target && std::ranges::count(*target, 0) > 0))
    return false;
  if (!operand || (target && !may_hold_zero_beside_stretch(*target))) return true;
  return proven(at_least(element_count(input.shape()), 1)) ||
         nonzero_product(input.shape()) == nonzero_product(reshape[Role::input].shape());
}

bool bypass(Patch& patch, Tensor result, Tensor input) {
  if (!same_encoding(result, input) || !patch.can_replace(result, input)) return false;
  patch.replace(result, input);
  return true;
}

void become_reshape(Patch& patch, Operator op, Tensor input) {
  const auto target = portable_target(op.result().shape());
  if (target && same_encoding(input, op.result())) patch.become_reshape(op, input, *target);
}

void become_transpose(Patch& patch, Operator op, Tensor input, const Order& permutation) {
  if (std::ranges::is_sorted(permutation) && bypass(patch, op.result(), input)) return;
  const Tensor axes = patch.int32s(std::vector<int64_t>(permutation.begin(), permutation.end()));
  patch.become(op, TRANSPOSE, {input, axes}, patch.make(schema::CreateTransposeOptions));
}

}  // namespace shaper::rewrite
