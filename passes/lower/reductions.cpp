// Reductions and running sums in other operators.

#include "passes/lower/lowering.h"
#include "passes/lower/speller.h"

namespace shaper {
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
Tensor fold_halves(Speller& s, OpCode combiner, Tensor input, size_t axis) {
  const int64_t size = (*input.shape())[axis].offset();
  if (size == 1) return input;
  const int64_t half = size / 2;
  const Tensor pairs =
      s(combiner, {s.slice(input, axis, 0, half), s.slice(input, axis, half, half)});
  const Tensor folded = fold_halves(s, combiner, pairs, axis);
  return size % 2 == 0 ? folded : s(combiner, {folded, s.slice(input, axis, size - 1, 1)});
}

/// Moves the elements along an axis, and lets zeros in. A negative distance is towards the start.
Tensor shifted_along(Editor& editor, Speller& s, Tensor input, size_t axis, int64_t distance) {
  const Dims dims = *input.shape();
  std::vector<int64_t> paddings(2 * dims.size());
  paddings[(2 * axis) + (distance < 0 ? 1 : 0)] = std::abs(distance);
  const Tensor padded = s(OpCode::PAD, {input, editor.int32s({std::ssize(dims), 2}, paddings)});
  return s.slice(padded, axis, std::max<int64_t>(-distance, 0), dims[axis].offset());
}

}  // namespace

bool lower_dropped_axes(Editor& editor, Operator op, const Obstacle& obstacle) {
  Speller s(editor, op);
  const Tensor x = op[Role::input];
  const Shape result = op.result().shape();
  const auto axes = sized_axes(x, op[Role::axes]);
  if (obstacle.kind != Obstacle::Kind::limit || !axes || !result ||
      op.options<schema::ReducerOptions>().keep_dims())
    return false;
  Dims kept = *x.shape();
  for (const size_t axis : *axes) kept[axis] = 1;
  const Record keep_dims = editor.make(schema::CreateReducerOptions, true);
  if (!s.can_reshape(x, *result) ||
      !s.is_helped_by({.options = keep_dims, .shapes = {{op.result(), kept}}}))
    return false;
  return s.finish(s.reshape(editor.add(op.code(), op.operands(), keep_dims, op.result()), *result));
}

// The axes before, within and after a run of reduced ones become height, width and channels.
bool lower_mean_of_image(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  Speller s(editor, op);
  const Tensor x = op[Role::input];
  auto axes = sized_axes(x, op[Role::axes]);
  if (!s.target().is_delegate() || !axes || !is_static(x.shape())) return false;
  const Dims dims = *x.shape();
  std::erase_if(*axes, [&](size_t axis) { return dims[axis] == 1; });
  if (axes->empty()) return false;
  const Dim before = product(part(dims, 0, axes->front()));
  const Dim after = product(part(dims, axes->back() + 1));
  if (before * after != element_count(op.result().shape())) return false;

  const Dims image{1, before, product(part(dims, axes->front(), axes->back() + 1)), after};
  const Tensor width = editor.int32s(std::vector<int64_t>{2});
  const Record keep_dims = editor.make(schema::CreateReducerOptions, true);
  if (!s.is_helped_by({.options = keep_dims,
                       .operands = {x, width},
                       .shapes = {{x, image}, {op.result(), Dims{1, before, 1, after}}}}))
    return false;
  const Tensor means = editor.add(op.code(), {s.reshape(x, image), width}, keep_dims, op.result());
  return s.finish(s.reshape(means, *op.result().shape()));
}

bool lower_other_reduction(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  using enum OpCode;
  Speller s(editor, op);
  const Tensor x = op[Role::input];
  const auto reduce = [&](OpCode code, Tensor input) {
    return s(code, {input, op[Role::axes]}, op.node().options);
  };
  if (!s.lacks_kernel()) return false;
  if (op.is(REDUCE_ANY) || op.is(REDUCE_ALL)) {
    if (!s.has({CAST}, TensorType::BOOL) || !s.has({REDUCE_MAX, SUB, GREATER})) return false;
    const Tensor ones = s.cast(x, TensorType::FLOAT32);
    const Tensor half = s.number(0.5F);
    if (op.is(REDUCE_ANY)) return s.finish(s(GREATER, {reduce(REDUCE_MAX, ones), half}));
    return s.finish(s(GREATER, {half, reduce(REDUCE_MAX, s(SUB, {s.number(1), ones}))}));
  }
  if (!x.is_float()) return false;
  if (op.is(REDUCE_MIN))
    return s.has({REDUCE_MAX, NEG}) && s.finish(s(NEG, {reduce(REDUCE_MAX, s(NEG, {x}))}));

  const auto axes = sized_axes(x, op[Role::axes]);
  const OpCode other = op.is(MEAN) ? SUM : MEAN;
  if (!axes || !s.has({other, MUL})) return false;
  float count = 1;
  for (const size_t axis : *axes) count *= static_cast<float>((*x.shape())[axis].offset());
  return s.finish(s(MUL, {reduce(other, x), s.number(op.is(MEAN) ? 1 / count : count)}));
}

bool lower_reduction_by_halves(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  Speller s(editor, op);
  Tensor folded = op[Role::input];
  const OpCode combiner = combiner_of(op.code());
  const auto axes = sized_axes(folded, op[Role::axes]);
  const Shape result = op.result().shape();
  if (!s.lacks_kernel() || folded.is_quantized() || !axes || !result ||
      !s.has({combiner, OpCode::SLICE}, folded.type()) || !s.can_reshape(folded, *result))
    return false;
  for (const size_t axis : *axes) folded = fold_halves(s, combiner, folded, axis);
  return s.finish(s.reshape(folded, *result));
}

// Each step adds the sums so far to themselves, twice as far along. Unlike a product with a
// triangular matrix, this needs no weights, and an infinity does not reach the sums before it.
bool lower_cumsum(Editor& editor, Operator op, const Obstacle& obstacle) {
  using enum OpCode;
  Speller s(editor, op);
  Tensor sums = op[Role::input];
  const auto axes = sized_axes(sums, op[Role::axis]);
  if (obstacle.kind == Obstacle::Kind::rank || sums.is_quantized() || !axes || axes->size() != 1 ||
      !s.has({ADD}, sums.type()))
    return false;
  // For a runtime, these two are lowered in turn.
  if (s.target().is_delegate() && !s.has({PAD, SLICE}, sums.type())) return false;
  const size_t axis = axes->front();
  const int64_t size = (*sums.shape())[axis].offset();
  const auto& options = op.options<schema::CumsumOptions>();
  const int64_t direction = options.reverse() ? -1 : 1;
  if (options.exclusive()) sums = shifted_along(editor, s, sums, axis, direction);
  for (int64_t distance = 1; distance < std::max<int64_t>(size, 2); distance *= 2)
    sums = s(ADD, {sums, shifted_along(editor, s, sums, axis, direction * distance)});
  return s.finish(sums);
}

}  // namespace shaper
