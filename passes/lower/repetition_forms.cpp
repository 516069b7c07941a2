// Other ways to broadcast, tile and fill.

#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

using enum OpCode;

constexpr int64_t most_copies_joined = 8;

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
