// Other ways to pad, repeat and fill.

#include "ir/tensor/quantization.h"
#include "passes/lower/rebuilder.h"

namespace shaper::forms {
namespace {

using enum OpCode;

constexpr int64_t most_copies_joined = 8;
constexpr int64_t most_mirrored_slices = 32;

Numbers padding_amounts(Operator op) {
  const auto amounts = op[Role::paddings].numbers();
  Rebuilder::require(amounts && amounts->size() == 2 * rank_of(op[Role::input]) &&
                     std::ranges::all_of(*amounts, [](int64_t each) { return each >= 0; }));
  return *amounts;
}

/// The element that stands for 0 in `x`.
Tensor zero_like(Rebuilder& b, Tensor x) {
  const Numbers zero_points = Quantization(x.value()).zero_points();
  return b.scalar(x.type(), zero_points.empty() ? 0 : zero_points[0], x);
}

/// `skipped` is 1 where the edge itself is not repeated.
Tensor mirrored(Rebuilder& b, Tensor x, size_t axis, int64_t before, int64_t after,
                int64_t skipped) {
  const Dim size = dims_of(x)[axis];
  if (const auto count = size.number()) {
    Rebuilder::require(std::max(before, after) + skipped <= *count);
    Numbers places = sequence(before, before - 1 + skipped, -1);
    std::ranges::copy(sequence(*count), std::back_inserter(places));
    std::ranges::copy(sequence(after, *count - 1 - skipped, -1), std::back_inserter(places));
    return b.gather(x, axis, places);
  }
  Rebuilder::require(before + after <= most_mirrored_slices);
  Tensors pieces;
  for (int64_t i = before - 1; i >= 0; --i) pieces.push_back(b.slice(x, axis, i + skipped, 1));
  pieces.push_back(x);
  for (int64_t i = 0; i < after; ++i) pieces.push_back(b.slice(x, axis, size - 1 - skipped - i, 1));
  return b.concatenate(pieces, axis);
}

/// How often a BROADCAST_TO repeats each axis.
Dims broadcast_multiples(Operator op) {
  Dims multiples = dims_of(op.result());
  const Dims input = at_rank(dims_of(op[Role::input]), multiples.size());
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (input[axis] == multiples[axis]) {
      multiples[axis] = 1;
    } else {
      Rebuilder::require(input[axis] == 1);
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

Tensors mirror_pad_as_gather(Rebuilder& b, Operator op) {
  const Numbers amounts = padding_amounts(op);
  const bool reflects =
      op.options<schema::MirrorPadOptions>().mode() == schema::MirrorPadMode::REFLECT;
  Tensor x = op[Role::input];
  for (size_t axis = 0; axis < rank_of(x); ++axis) {
    if (amounts[2 * axis] + amounts[2 * axis + 1] > 0)
      x = mirrored(b, x, axis, amounts[2 * axis], amounts[2 * axis + 1], reflects ? 1 : 0);
  }
  return {x};
}

Tensors zero_pad(Rebuilder& b, Operator op) {
  const Tensor x = op[Role::input];
  const Tensor fill = op[Role::fill];
  if (fill && !(fill.is_plain_constant() && same_encoding(fill, x) &&
                std::ranges::equal(fill.data(), zero_like(b, x).data())))
    return {};
  return {b.add(PAD, {x, op[Role::paddings]}, {}, x)};
}

Tensors pad_as_concatenation(Rebuilder& b, Operator op) {
  // A rank is better lowered than paid for with stored borders.
  if (b.judge().obstacle(op)->kind == Obstacle::Kind::rank) return {};
  const Numbers amounts = padding_amounts(op);
  Tensor x = op[Role::input];
  const Tensor fill = op[Role::fill] ? op[Role::fill] : zero_like(b, x);
  if (!same_encoding(fill, x)) return {};
  for (size_t axis = 0; axis < rank_of(x); ++axis) {
    const auto border = [&](int64_t amount) {
      Dims dims = dims_of(x);
      dims[axis] = amount;
      return amount == 0 ? Tensor{} : b.broadcast(b.reshape(fill, {}), dims);
    };
    Tensors pieces{border(amounts[2 * axis]), x, border(amounts[2 * axis + 1])};
    std::erase_if(pieces, [](Tensor piece) { return !piece; });
    x = b.concatenate(pieces, axis);
  }
  return {x};
}

Tensors broadcast_as_tile(Rebuilder& b, Operator op) {
  const Dims multiples = broadcast_multiples(op);
  const Tensor x = op[Role::input];
  if (product(multiples) == 1) return {x};
  return {
      b.add(TILE, {b.reshape(x, at_rank(dims_of(x), multiples.size())), b.list(multiples)}, {}, x)};
}

// A product with 1 keeps the sign of a zero, which a sum with 0 does not. A TILE is better still.
Tensors broadcast_as_arithmetic(Rebuilder& b, Operator op) {
  if (b.judge().has(TILE, op.result().type())) return {};
  const Dims multiples = broadcast_multiples(op);
  const Tensor x = b.reshape(op[Role::input], at_rank(dims_of(op[Role::input]), multiples.size()));
  OpCode code = MUL;
  int64_t neutral = 1;
  if (const auto values = integer_range(x.type()); values && byte_width(x.type()) <= 2) {
    code = x.type() == TensorType::BOOL ? LOGICAL_OR : MAXIMUM;
    neutral = values->min;
  } else if (x.is_quantized()) {
    return {};
  }
  const Tensor neutrals = b.add(FILL, {b.list(multiples), b.scalar(x.type(), neutral, x)}, {}, x);
  return {b.add(code, {x, neutrals}, {}, x)};
}

Tensors tile_as_concatenation(Rebuilder& b, Operator op) {
  return tile_each_axis(op, [&](Tensor x, size_t axis, Dim multiple) {
    Rebuilder::require(Rebuilder::number(multiple) <= most_copies_joined);
    return b.concatenate(Tensors(static_cast<size_t>(multiple.offset()), x), axis);
  });
}

Tensors tile_as_broadcast(Rebuilder& b, Operator op) {
  return tile_each_axis(op, [&](Tensor x, size_t axis, Dim multiple) {
    Dims dims = dims_of(x);
    const Dim before = product(part(dims, 0, axis));
    const Dim repeated = product(part(dims, axis));
    dims[axis] = dims[axis] * multiple;
    return b.reshape(b.broadcast(b.reshape(x, {before, 1, repeated}), {before, multiple, repeated}),
                     dims);
  });
}

Tensors tile_as_gather(Rebuilder& b, Operator op) {
  return tile_each_axis(op, [&](Tensor x, size_t axis, Dim multiple) {
    const int64_t size = Rebuilder::number(dims_of(x)[axis]);
    Numbers places = sequence(Rebuilder::number(multiple * size));
    for (int64_t& place : places) place %= size;
    return b.gather(x, axis, places);
  });
}

Tensors fill_as_broadcast(Rebuilder& b, Operator op) {
  const Tensor fill = op[Role::fill];
  return {b.add(BROADCAST_TO, {fill, op[Role::output_shape]}, {}, fill)};
}

Tensors zeros_as_fill(Rebuilder& b, Operator op) {
  const Tensor x = op[Role::input];
  if (x.is_quantized()) return {};
  return {b.add(FILL, {b.list(dims_of(x)), b.scalar(x.type(), 0)}, {}, x)};
}

}  // namespace shaper::forms
