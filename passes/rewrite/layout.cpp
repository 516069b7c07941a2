#include "passes/rewrite/layout.h"

#include <algorithm>
#include <numeric>

#include "passes/infer/shapes/axes.h"
#include "passes/infer/shapes/slice.h"

namespace shaper::rewrite::layout {
namespace {

using enum OpCode;
using shapes::Cut;

/// LiteRT refuses a longer `new_shape`.
constexpr size_t longest_target = 8;

std::optional<shapes::Cuts> cuts_of(Operator op, const Dims& input) {
  const auto begin = op.operand(1).integers();
  const auto extent = op.operand(2).integers();
  if (!begin || !extent || extent->size() != begin->size()) return std::nullopt;
  Needs met_already;
  if (op.is(SLICE)) {
    if (begin->size() != input.size()) return std::nullopt;
    return shapes::slice(met_already, input, *begin, *extent);
  }
  const auto strides = op.operand(3).integers();
  if (!strides || strides->size() != begin->size()) return std::nullopt;
  return shapes::strided_slice(met_already, input, *begin, *extent, *strides,
                               op.options<schema::StridedSliceOptions>());
}

bool slices_everything(Operator op) {
  const Shape input = op.operand(0).shape();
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
  const Shape input = op.operand(0).shape();
  const auto permutation = permutation_of(op);
  return input && permutation && Shuffle::of(*input, *permutation).moves_nothing();
}

bool keeps_order(Operator op) {
  switch (op.code()) {
    case RESHAPE:
    case SQUEEZE:
    case EXPAND_DIMS: return true;
    case PACK: return op.node().operands.size() == 1;
    case SLICE:
    case STRIDED_SLICE: return slices_everything(op);
    case TRANSPOSE: return transposes_nothing(op);
    default: return false;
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
  if (!op.is(TRANSPOSE) || !same_encoding(op.operand(0), op.result()) ||
      !is_uniformly_encoded(op.result()))
    return std::nullopt;
  const auto axes = op.operand(1).numbers();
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
  if (!tensor.is_quantized()) return true;
  const Record parameters = tensor.value().quantization();
  return !parameters.child("details") &&
         items(parameters.as<schema::circle::QuantizationParameters>().scale()).size() == 1;
}

Tensor viewed(Operator op) {
  const Tensor input = op.operand(0);
  return keeps_order(op) && same_encoding(input, op.result()) && is_uniformly_encoded(input)
             ? input
             : Tensor{};
}

// Only a 0 in the target makes more of the input's shape count than its number of elements.
bool can_reshape_instead(Operator reshape, Tensor input) {
  const Tensor operand = reshape.operand(1);
  const auto target = operand.integers();
  // To luci, a constant 0 copies a size of the input.
  if (std::ranges::count(items(reshape.options<schema::ReshapeOptions>().new_shape()), 0) > 0 ||
      (target && std::ranges::count(*target, 0) > 0))
    return false;
  if (!operand || (target && !may_hold_zero_beside_stretch(*target))) return true;
  return proven(at_least(element_count(input.shape()), 1)) ||
         nonzero_product(input.shape()) == nonzero_product(reshape.operand(0).shape());
}

// Beside positive numbers, a -1 stands for the right size even when that is 0. A 0 will not do,
// as runtimes disagree on what it means.
bool has_constant_target(const Shape& shape) {
  return shape && shape->size() <= longest_target && std::ranges::count(*shape, 0) == 0 &&
         std::ranges::count_if(*shape, [](Dim size) { return !size.is_number(); }) <= 1;
}

bool bypass(Rewriter& rewriter, Tensor result, Tensor input) {
  if (!same_encoding(result, input) || !rewriter.can_replace(result, input)) return false;
  rewriter.replace(result, input);
  return true;
}

bool become_reshape(Rewriter& rewriter, Operator op, Tensor input) {
  const Shape shape = op.result().shape();
  if (!shape || !has_constant_target(shape) || !same_encoding(input, op.result())) return false;
  std::vector<int32_t> target;
  for (const Dim size : *shape) target.push_back(static_cast<int32_t>(size.number().value_or(-1)));
  const Tensor operand = rewriter.int32s(std::vector<int64_t>(target.begin(), target.end()));
  rewriter.become(op, RESHAPE, {input, operand},
                  rewriter.make(schema::CreateReshapeOptionsDirect, &target));
  return true;
}

void become_transpose(Rewriter& rewriter, Operator op, Tensor input,
                      const Permutation& permutation) {
  if (std::ranges::is_sorted(permutation) && bypass(rewriter, op.result(), input)) return;
  const Tensor axes = rewriter.int32s(std::vector<int64_t>(permutation.begin(), permutation.end()));
  rewriter.become(op, TRANSPOSE, {input, axes}, rewriter.make(schema::CreateTransposeOptions));
}

}  // namespace shaper::rewrite::layout
