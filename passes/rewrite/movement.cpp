#include "passes/rewrite/movement.h"

#include <algorithm>
#include <numeric>

#include "ir/tensor/quantization.h"
#include "passes/edit/reshape_target.h"
#include "passes/infer/shapes/axes.h"
#include "passes/infer/shapes/slice.h"

namespace shaper::rewrite::layout {
namespace {

using enum OpCode;
using shapes::Cut;

std::optional<shapes::Cuts> cuts_of(Operator op, const Dims& input) {
  const auto begin = op[Role::begin].integers();
  const auto extent = op[op.is(SLICE) ? Role::size : Role::end].integers();
  if (!begin || !extent || extent->size() != begin->size()) return std::nullopt;
  Needs met_already;
  if (op.is(SLICE)) {
    if (begin->size() != input.size()) return std::nullopt;
    return shapes::slice(met_already, input, *begin, *extent);
  }
  const auto strides = op[Role::strides].integers();
  if (!strides || strides->size() != begin->size()) return std::nullopt;
  return shapes::strided_slice(met_already, input, *begin, *extent, *strides,
                               op.options<schema::StridedSliceOptions>());
}

bool slices_everything(Operator op) {
  const Shape input = op[Role::input].shape();
  const auto cuts = input ? cuts_of(op, *input) : std::nullopt;
  if (!input || !cuts) return false;
  size_t axis = 0;
  return std::ranges::all_of(*cuts, [&](const Cut& cut) {
    if (cut.kind == Cut::Kind::new_axis) return true;
    const Dim size = (*input)[axis++];
    return cut.start == 0 && cut.count == size && (cut.stride == 1 || size == 1);
  });
}

bool transposes_nothing(Operator op) {
  const Shape input = op[Role::input].shape();
  const auto permutation = permutation_of(op);
  return input && permutation && Shuffle::of(*input, *permutation).moves_nothing();
}

bool keeps_order(Operator op) {
  switch (op.code()) {
    case PACK: return op.node().operands.size() == 1;
    case SLICE:
    case STRIDED_SLICE: return slices_everything(op);
    case TRANSPOSE: return transposes_nothing(op);
    default: return is_reshape(op);
  }
}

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

std::optional<Permutation> permutation_of(Operator op) {
  if (!op.is(TRANSPOSE) || !same_encoding(op[Role::input], op.result()) ||
      !is_uniformly_encoded(op.result()))
    return std::nullopt;
  const auto axes = op[Role::permutation].numbers();
  if (!axes) return std::nullopt;
  // Inference has refused what is no permutation.
  Permutation permutation;
  for (const int64_t axis : *axes) permutation.push_back(shapes::axis_of(axis, axes->size()));
  return permutation;
}

Permutation inverse(const Permutation& permutation) {
  Permutation result(permutation.size());
  for (size_t axis = 0; axis < permutation.size(); ++axis) result[permutation[axis]] = axis;
  return result;
}

Permutation compose(const Permutation& first, const Permutation& second) {
  Permutation result;
  for (const size_t axis : second) result.push_back(first[axis]);
  return result;
}

Shuffle Shuffle::of(const Dims& input, const Permutation& permutation) {
  Shuffle shuffle;
  std::vector<size_t> first_axes;
  size_t neighbour = input.size();
  for (const size_t axis : permutation) {
    if (input[axis] == 1) continue;
    if (axis == neighbour) {
      shuffle.sizes.back() = shuffle.sizes.back() * input[axis];
    } else {
      shuffle.sizes.push_back(input[axis]);
      first_axes.push_back(axis);
    }
    neighbour = axis + 1;
    while (neighbour < input.size() && input[neighbour] == 1) ++neighbour;
  }
  for (const size_t axis : first_axes) {
    shuffle.order.push_back(static_cast<size_t>(
        std::ranges::count_if(first_axes, [&](size_t other) { return other < axis; })));
  }
  return shuffle;
}

bool is_uniformly_encoded(Tensor tensor) {
  return !tensor.is_quantized() || Quantization(tensor.value()).is_per_tensor();
}

Tensor viewed(Operator op) {
  if (!keeps_order(op)) return {};
  const Tensor input = op[op.is(PACK) ? Role::inputs : Role::input];
  return same_encoding(input, op.result()) && is_uniformly_encoded(input) ? input : Tensor{};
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

bool become_reshape(Patch& patch, Operator op, Tensor input) {
  const auto target = portable_target(op.result().shape());
  if (!target || !same_encoding(input, op.result())) return false;
  patch.become_reshape(op, input, *target);
  return true;
}

void become_transpose(Patch& patch, Operator op, Tensor input, const Permutation& permutation) {
  if (std::ranges::is_sorted(permutation) && bypass(patch, op.result(), input)) return;
  const Tensor axes = patch.int32s(std::vector<int64_t>(permutation.begin(), permutation.end()));
  patch.become(op, TRANSPOSE, {input, axes}, patch.make(schema::CreateTransposeOptions));
}

}  // namespace shaper::rewrite::layout
