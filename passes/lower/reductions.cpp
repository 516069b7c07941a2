// Reductions and running sums in other operators.

#include <limits>

#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

/// The axes that a constant names, each once. Nothing unless all have a known size above 0.
std::optional<std::vector<size_t>> sized_axes(Tensor input, Tensor axes) {
  const Shape dims = input.shape();
  const auto named = axes.numbers();
  if (!dims || !named) return std::nullopt;
  std::vector<size_t> found;
  for (size_t axis = 0; axis < dims->size(); ++axis) {
    const auto place = static_cast<int64_t>(axis);
    if (std::ranges::count(*named, place) + std::ranges::count(*named, place - std::ssize(*dims)) ==
        0)
      continue;
    if ((*dims)[axis].number().value_or(0) < 1) return std::nullopt;
    found.push_back(axis);
  }
  return found;
}

OpCode combiner_of(OpCode reduction) {
  using enum OpCode;
  switch (reduction) {
    case REDUCE_ALL: return LOGICAL_AND;
    case REDUCE_ANY: return LOGICAL_OR;
    case REDUCE_MAX: return MAXIMUM;
    case REDUCE_MIN: return MINIMUM;
    case REDUCE_PROD: return MUL;
    default: return ADD;
  }
}

/// Combines the halves of an axis until it has one place.
Tensor fold_halves(Patch& patch, OpCode combiner, Tensor input, size_t axis) {
  const int64_t size = (*input.shape())[axis].offset();
  if (size == 1) return input;
  const int64_t half = size / 2;
  const Tensor pairs =
      patch.op(combiner, {patch.slice(input, axis, 0, half), patch.slice(input, axis, half, half)});
  const Tensor folded = fold_halves(patch, combiner, pairs, axis);
  return size % 2 == 0 ? folded
                       : patch.op(combiner, {folded, patch.slice(input, axis, size - 1, 1)});
}

/// Moves the elements along an axis, and lets zeros in. A negative distance is towards the start.
Tensor shifted_along(Patch& patch, Tensor input, size_t axis, int64_t distance) {
  const Dims dims = *input.shape();
  std::vector<int64_t> paddings(2 * dims.size());
  paddings[(2 * axis) + (distance < 0 ? 1 : 0)] = std::abs(distance);
  return patch.slice(padded(patch, input, paddings), axis, std::max<int64_t>(-distance, 0),
                     dims[axis].offset());
}

}  // namespace

void dropped_axes(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  const Shape result = op.result().shape();
  const auto axes = sized_axes(x, op[Role::axes]);
  if (patch.obstacle().kind != Obstacle::Kind::limit || !axes || !result ||
      op.options<schema::ReducerOptions>().keep_dims())
    return;

  const Record keep_dims = patch.make(schema::CreateReducerOptions, true);

  patch.replace(op, patch.copy(op, op.operands(), keep_dims));
}

// The axes before, within and after a run of reduced ones become height, width and channels.
void mean_of_image(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  auto axes = sized_axes(x, op[Role::axes]);
  if (!objector(patch).is_delegate() || !axes || !is_static(x.shape())) return;
  const Dims dims = *x.shape();
  std::erase_if(*axes, [&](size_t axis) { return dims[axis] == 1; });
  if (axes->empty()) return;
  const Dim before = product(part(dims, 0, axes->front()));
  const Dim after = product(part(dims, axes->back() + 1));
  if (before * after != element_count(op.result().shape())) return;

  const Dims image{1, before, product(part(dims, axes->front(), axes->back() + 1)), after};
  const Tensor width = patch.int32s(std::vector<int64_t>{2});
  const Record keep_dims = patch.make(schema::CreateReducerOptions, true);

  const Tensor means =
      patch.op(op.code(), {patch.reshape(x, image), width}, keep_dims, op.result());
  patch.replace(op, {means});
}

void other_reduction(Patch& patch, Operator op) {
  using enum OpCode;
  const Tensor x = op[Role::input];
  const auto reduce = [&](OpCode code, Tensor input) {
    return patch.op(code, {input, op[Role::axes]}, op.node().options);
  };
  if (!lacks_kernel(patch)) return;
  if (op.is(REDUCE_ANY) || op.is(REDUCE_ALL)) {
    const Tensor ones = patch.cast(x, TensorType::FLOAT32);
    const Tensor half = patch.scalar(0.5F);
    if (op.is(REDUCE_ANY))
      return patch.replace(op.result(), patch.op(GREATER, {reduce(REDUCE_MAX, ones), half}));
    return patch.replace(
        op.result(),
        patch.op(GREATER, {half, reduce(REDUCE_MAX, patch.op(SUB, {patch.scalar(1), ones}))}));
  }
  if (!x.is_float()) return;
  if (op.is(REDUCE_MIN))
    return patch.replace(op.result(), patch.op(NEG, {reduce(REDUCE_MAX, patch.op(NEG, {x}))}));

  const auto axes = sized_axes(x, op[Role::axes]);
  const OpCode other = op.is(MEAN) ? SUM : MEAN;
  if (!axes) return;
  float count = 1;
  for (const size_t axis : *axes) count *= static_cast<float>((*x.shape())[axis].offset());
  patch.replace(op.result(),
                patch.op(MUL, {reduce(other, x), patch.scalar(op.is(MEAN) ? 1 / count : count)}));
}

void reduction_by_halves(Patch& patch, Operator op) {
  Tensor folded = op[Role::input];
  const OpCode combiner = combiner_of(op.code());
  const auto axes = sized_axes(folded, op[Role::axes]);
  const Shape result = op.result().shape();
  if (!lacks_kernel(patch) || folded.is_quantized() || !axes || !result) return;
  for (const size_t axis : *axes) folded = fold_halves(patch, combiner, folded, axis);
  patch.replace(op, {folded});
}

// Each step adds the sums so far to themselves, twice as far along. Unlike a product with a
// triangular matrix, this needs no weights, and an infinity does not reach the sums before it.
void cumsum(Patch& patch, Operator op) {
  using enum OpCode;
  Tensor sums = op[Role::input];
  const auto axes = sized_axes(sums, op[Role::axis]);
  if (is_for_rank(patch) || sums.is_quantized() || !axes || axes->size() != 1) return;

  const size_t axis = axes->front();
  const int64_t size = (*sums.shape())[axis].offset();
  const auto& options = op.options<schema::CumsumOptions>();
  const int64_t direction = options.reverse() ? -1 : 1;
  if (options.exclusive()) sums = shifted_along(patch, sums, axis, direction);
  for (int64_t distance = 1; distance < std::max<int64_t>(size, 2); distance *= 2)
    sums = patch.op(ADD, {sums, shifted_along(patch, sums, axis, direction * distance)});
  patch.replace(op, {sums});
}

// The least value comes last, and so is never preferred.
void whole_channels(Patch& patch, Operator op) {
  constexpr int64_t vector_length = 4;
  const Tensor x = op[Role::input];
  const auto values = integer_range(x.type());
  const auto last = static_cast<int64_t>(x.rank()) - 1;
  const bool is_along_last = op.is(OpCode::TOPK_V2) || op[Role::axis].numbers() == Numbers{-1} ||
                             op[Role::axis].numbers() == Numbers{last};
  if (patch.obstacle().severity != Severity::wrong || last < 0 || !is_along_last ||
      (!x.is_float() && !values))
    return;
  Numbers amounts(2 * x.rank());
  amounts.back() =
      (vector_length - require_number(x.dims().back()) % vector_length) % vector_length;
  if (amounts.back() == 0) return;
  const Tensor least =
      values ? patch.scalar(values->min, x) : patch.scalar(-std::numeric_limits<float>::infinity());
  patch.set_operand(op, Role::input, padded(patch, x, amounts, least));
}

}  // namespace shaper::lower
