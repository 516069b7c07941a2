// Other ways to pad, repeat and fill.

#include "ir/tensor/quantization.h"
#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

using enum OpCode;

constexpr int64_t most_copies_joined = 8;
constexpr int64_t most_mirrored_slices = 32;

Numbers padding_amounts(Operator op) {
  const auto amounts = op[Role::paddings].numbers();
  require(amounts && amounts->size() == 2 * op[Role::input].rank() &&
          std::ranges::all_of(*amounts, [](int64_t each) { return each >= 0; }));
  return *amounts;
}

/// The element that stands for 0 in `x`.
Tensor zero_like(Patch& patch, Tensor x) {
  const Numbers zero_points = Quantization(x.value()).zero_points();
  return patch.scalar(zero_points.empty() ? 0 : zero_points[0], x);
}

/// It copies `x` in one piece, and lists only the places of the borders.
Tensor between_borders(Patch& patch, Tensor x, size_t axis, const Numbers& before,
                       const Numbers& behind) {
  Tensors pieces{x};
  if (!before.empty()) pieces.insert(pieces.begin(), patch.gather(x, axis, before));
  if (!behind.empty()) pieces.push_back(patch.gather(x, axis, behind));
  return patch.concatenate(pieces, axis);
}

/// `skipped` is 1 where the edge itself is not repeated.
Tensor mirrored(Patch& patch, Tensor x, size_t axis, int64_t before, int64_t after,
                int64_t skipped) {
  const Dim size = x.dims()[axis];
  if (const auto count = size.number()) {
    require(std::max(before, after) + skipped <= *count);
    Numbers places = sequence(before, before - 1 + skipped, -1);
    const Numbers behind = sequence(after, *count - 1 - skipped, -1);
    if (is_for_speed(patch)) return between_borders(patch, x, axis, places, behind);
    std::ranges::copy(sequence(*count), std::back_inserter(places));
    std::ranges::copy(behind, std::back_inserter(places));
    return patch.gather(x, axis, places);
  }
  require(before + after <= most_mirrored_slices);
  Tensors pieces;
  for (int64_t i = before - 1; i >= 0; --i) pieces.push_back(patch.slice(x, axis, i + skipped, 1));
  pieces.push_back(x);
  for (int64_t i = 0; i < after; ++i)
    pieces.push_back(patch.slice(x, axis, size - 1 - skipped - i, 1));
  return patch.concatenate(pieces, axis);
}

/// How often a BROADCAST_TO repeats each axis.
Dims broadcast_multiples(Operator op) {
  Dims multiples = op.result().dims();
  const Dims input = at_rank(op[Role::input].dims(), multiples.size());
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (input[axis] == multiples[axis]) {
      multiples[axis] = 1;
    } else {
      require(input[axis] == 1);
    }
  }
  return multiples;
}

/// Calls `repeat(x, axis, multiple)` for each axis that a TILE repeats.
template <class Repeat>
Tensors tile_each_axis(Operator op, Repeat repeat) {
  const auto multiples = op[Role::multiples].integers();
  if (!multiples) return {};
  Tensor x = op[Role::input];
  for (size_t axis = 0; axis < multiples->size(); ++axis) {
    if ((*multiples)[axis] != 1) x = repeat(x, axis, (*multiples)[axis]);
  }
  return {x};
}

}  // namespace

void mirror_pad_as_gather(Patch& patch, Operator op) {
  const Numbers amounts = padding_amounts(op);
  const bool reflects =
      op.options<schema::MirrorPadOptions>().mode() == schema::MirrorPadMode::REFLECT;
  Tensor x = op[Role::input];
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (amounts[2 * axis] + amounts[2 * axis + 1] > 0)
      x = mirrored(patch, x, axis, amounts[2 * axis], amounts[2 * axis + 1], reflects ? 1 : 0);
  }
  patch.replace(op, {x});
}

void zero_pad(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  const Tensor fill = op[Role::fill];
  if (fill && !(fill.is_plain_constant() && same_encoding(fill, x) &&
                std::ranges::equal(fill.data(), zero_like(patch, x).data())))
    return;
  patch.replace(op, {patch.op(PAD, {x, op[Role::paddings]}, {}, x)});
}

void pad_as_concatenation(Patch& patch, Operator op) {
  // A rank is better lowered than paid for with stored borders.
  if (is_for_rank(patch)) return;
  const Numbers amounts = padding_amounts(op);
  Tensor x = op[Role::input];
  const Tensor fill = op[Role::fill] ? op[Role::fill] : zero_like(patch, x);
  if (!same_encoding(fill, x)) return;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const auto border = [&](int64_t amount) {
      Dims dims = x.dims();
      dims[axis] = amount;
      return amount == 0 ? Tensor{} : patch.broadcast(patch.reshape(fill, {}), dims);
    };
    Tensors pieces{border(amounts[2 * axis]), x, border(amounts[2 * axis + 1])};
    std::erase_if(pieces, [](Tensor piece) { return !piece; });
    x = patch.concatenate(pieces, axis);
  }
  patch.replace(op, {x});
}

void broadcast_as_tile(Patch& patch, Operator op) {
  const Dims multiples = broadcast_multiples(op);
  const Tensor x = op[Role::input];
  if (product(multiples) == 1) return patch.replace(op, {x});
  patch.replace(
      op, {patch.op(TILE,
                    {patch.reshape(x, at_rank(x.dims(), multiples.size())), patch.list(multiples)},
                    {}, x)});
}

// A product with 1 keeps the sign of a zero, which a sum with 0 does not. A TILE is better still.
void broadcast_as_arithmetic(Patch& patch, Operator op) {
  if (objector(patch).has(TILE, op.result().type())) return;
  const Dims multiples = broadcast_multiples(op);
  const Tensor x =
      patch.reshape(op[Role::input], at_rank(op[Role::input].dims(), multiples.size()));
  OpCode code = MUL;
  int64_t neutral = 1;
  if (const auto values = integer_range(x.type()); values && byte_width(x.type()) <= 2) {
    code = x.type() == TensorType::BOOL ? LOGICAL_OR : MAXIMUM;
    neutral = values->min;
  } else if (x.is_quantized()) {
    return;
  }
  const Tensor neutrals = patch.op(FILL, {patch.list(multiples), patch.scalar(neutral, x)}, {}, x);
  patch.replace(op, {patch.op(code, {x, neutrals}, {}, x)});
}

void tile_as_concatenation(Patch& patch, Operator op) {
  patch.replace(op, tile_each_axis(op, [&](Tensor x, size_t axis, Dim multiple) {
                  require(require_number(multiple) <= most_copies_joined);
                  return patch.concatenate(Tensors(static_cast<size_t>(multiple.offset()), x),
                                           axis);
                }));
}

void tile_as_broadcast(Patch& patch, Operator op) {
  patch.replace(op, tile_each_axis(op, [&](Tensor x, size_t axis, Dim multiple) {
                  Dims dims = x.dims();
                  const Dim before = product(part(dims, 0, axis));
                  const Dim repeated = product(part(dims, axis));
                  dims[axis] = dims[axis] * multiple;
                  return patch.reshape(patch.broadcast(patch.reshape(x, {before, 1, repeated}),
                                                       {before, multiple, repeated}),
                                       dims);
                }));
}

void tile_as_gather(Patch& patch, Operator op) {
  patch.replace(op, tile_each_axis(op, [&](Tensor x, size_t axis, Dim multiple) {
                  const int64_t size = require_number(x.dims()[axis]);
                  Numbers places = sequence(require_number(multiple * size));
                  for (int64_t& place : places) place %= size;
                  return patch.gather(x, axis, places);
                }));
}

void fill_as_broadcast(Patch& patch, Operator op) {
  const Tensor fill = op[Role::fill];
  patch.replace(op, {patch.op(BROADCAST_TO, {fill, op[Role::output_shape]}, {}, fill)});
}

void zeros_as_fill(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  if (x.is_quantized()) return;
  patch.replace(op, {patch.op(FILL, {patch.list(x.dims()), patch.scalar(0, x.type())}, {}, x)});
}

}  // namespace shaper::lower
