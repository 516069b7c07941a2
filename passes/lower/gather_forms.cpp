// Other ways to read and write at indices. LiteRT fails on an index outside its axis, so all are
// taken to lie inside.

#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

using enum OpCode;

constexpr size_t most_runs_sliced = 32;

Tensor flattened(Patch& patch, Tensor x) { return patch.reshape(x, {element_count(x.shape())}); }

/// Floats hold every place exactly, and keep the order of numbers beyond.
Tensor clamped(Patch& patch, Tensor x, int64_t most) {
  const TensorType type = objector(patch).has(MAXIMUM, x.type()) ? x.type() : TensorType::FLOAT32;
  const Tensor from_zero = patch.op(MAXIMUM, {patch.cast(x, type), patch.scalar(0, type)});
  return patch.cast(patch.op(MINIMUM, {from_zero, patch.scalar(most, type)}), x.type());
}

/// `x` with `update` written into it. The two are equal in size along the axes before `axis`.
Tensor updated(Patch& patch, Tensor x, Tensor update, Tensor starts, size_t axis) {
  if (axis == x.rank()) return update;
  if (x.dims()[axis] == update.dims()[axis]) return updated(patch, x, update, starts, axis + 1);
  const int64_t size = require_number(x.dims()[axis]);
  const int64_t count = require_number(update.dims()[axis]);
  const auto numbers = [&](int64_t length, int64_t first, int64_t stride) {
    return patch.int32s(sequence(length, first, stride));
  };
  const Tensor start =
      clamped(patch, patch.slice(starts, 0, static_cast<int64_t>(axis), 1), size - count);
  if (part(x.dims(), axis + 1) != part(update.dims(), axis + 1)) {
    const Tensor window = patch.gather(x, axis, patch.op(ADD, {numbers(count, 0, 1), start}));
    update = updated(patch, window, update, starts, axis + 1);
  }
  // Place i is read from the update, which lies behind x, where start <= i < start + count.
  const Tensor has_begun = patch.op(SUB, {numbers(size, 1, 1), start});
  const Tensor is_left = patch.op(ADD, {numbers(size, count, -1), start});
  const Tensor is_inside =
      patch.op(MUL, {clamped(patch, has_begun, 1), clamped(patch, is_left, 1)});
  const Tensor jumps = patch.op(MUL, {is_inside, patch.op(SUB, {patch.list({size}), start})});
  const Tensor both = patch.concatenate({x, update}, axis);
  return patch.gather(both, axis, patch.op(ADD, {numbers(size, 0, 1), jumps}));
}

}  // namespace

void gather_nd_as_gather(Patch& patch, Operator op) {
  const Dims table = op[Role::input].dims();
  const Dims dims = op[Role::indices].dims();
  const auto depth = static_cast<size_t>(require_number(dims.back()));
  if (depth == 0) return;
  const Tensor rows = patch.reshape(patch.cast(op[Role::indices], TensorType::INT32),
                                    {product(part(dims, 0, dims.size() - 1)), dims.back()});
  Tensor places = patch.slice(rows, 1, 0, 1);
  for (size_t axis = 1; axis < depth; ++axis) {
    places = patch.op(ADD, {patch.op(MUL, {places, patch.list({table[axis]})}),
                            patch.slice(rows, 1, static_cast<int64_t>(axis), 1)});
  }
  const Tensor x =
      patch.reshape(op[Role::input], Dims{product(part(table, 0, depth))} + part(table, depth));
  patch.replace(op, {patch.gather(x, 0, flattened(patch, places))});
}

void flat_gather(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  const Tensor indices = op[Role::indices];
  const size_t axis = stated_axis(op, x.rank());
  const Dims table = around(x.dims(), axis);
  const int64_t stated = op.node().options.scalar("batch_dims");
  if (stated == 0) {
    if (indices.rank() == 1 && x.rank() <= table.size()) return;
    if (x.rank() <= table.size())
      return patch.replace(op, {patch.gather(x, axis, flattened(patch, indices))});
    return patch.replace(op, {patch.gather(patch.reshape(x, table), 1, flattened(patch, indices))});
  }
  const Dims dims = indices.dims();
  const auto shared = static_cast<size_t>(stated < 0 ? stated + std::ssize(dims) : stated);
  const Dim batch = product(part(dims, 0, shared));
  const Tensor row_starts =
      table[0].is_number() && table[1].is_number()
          ? patch.int32s(sequence(table[0].offset(), 0, table[1].offset()))
          : patch.op(RANGE, {patch.integers({}, {0}), patch.integers({}, {table[0] * table[1]}),
                             patch.integers({}, {table[1]})});
  const Tensor places =
      patch.op(ADD, {patch.reshape(patch.cast(indices, TensorType::INT32),
                                   {batch, 1, product(part(dims, shared))}),
                     patch.reshape(row_starts, {batch, product(part(x.dims(), shared, axis)), 1})});
  const Tensor rows = patch.reshape(x, {table[0] * table[1], table[2]});
  patch.replace(op, {patch.gather(rows, 0, flattened(patch, places))});
}

void gather_as_slices(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  const Tensor indices = op[Role::indices];
  if (!indices.is_plain_constant() || op.node().options.scalar("batch_dims") != 0) return;
  const size_t axis = stated_axis(op, x.rank());
  const Bytes data = indices.data();
  std::vector<Range> runs;
  for (size_t at = 0; at < data.size(); at += byte_width(indices.type())) {
    const int64_t place = load_integer(indices.type(), &data[at]);
    if (place < 0 || place >= range(x.dims()[axis]).min) return;
    if (runs.empty() || runs.back().max + 1 != place) runs.push_back({.min = place});
    runs.back().max = place;
    if (runs.size() > most_runs_sliced) return;
  }
  Tensors pieces;
  for (const Range run : runs)
    pieces.push_back(patch.slice(x, axis, run.min, run.max - run.min + 1));
  patch.replace(op, {patch.concatenate(pieces, axis)});
}

// Both branches lie in one list, and the condition moves each index from the first to the second.
// No arithmetic touches the elements, so an infinity or a NaN that is not selected does no harm.
void select_as_gather(Patch& patch, Operator op) {
  const Tensor no = op[Role::when_false];
  const Tensor yes = op[Role::when_true];
  if (!op.result().is_float()) return;
  const int64_t skipped = require_number(element_count(no.shape()));
  const auto places = [&](Tensor branch, int64_t first) {
    const int64_t count = require_number(element_count(branch.shape()));
    return patch.int32s(branch.dims(), sequence(count, first));
  };
  Dims flags = op[Role::condition].dims();
  // The condition of a SELECT may have one element for each place of the first axis.
  if (op.is(SELECT) && flags.size() == 1 && yes.rank() > 1) flags.resize(yes.rank(), 1);
  const Tensor chosen = patch.reshape(patch.cast(op[Role::condition], TensorType::INT32), flags);
  const Tensor in_no = places(no, 0);
  const Tensor jumps = same_shape(no, yes) ? patch.integers({}, {skipped})
                                           : patch.op(SUB, {places(yes, skipped), in_no});
  const Tensor indices = patch.op(ADD, {in_no, patch.op(MUL, {chosen, jumps})});
  const Tensor both = patch.concatenate({flattened(patch, no), flattened(patch, yes)}, 0);
  patch.replace(op, {patch.gather(both, 0, flattened(patch, indices))});
}

// The start is clamped so that the update fits, and so must not be cut to 32 bits first.
void update_as_gather(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  if (op[Role::start].type() != TensorType::INT32 || !same_encoding(x, op[Role::update])) return;
  patch.replace(op, {updated(patch, x, op[Role::update], flattened(patch, op[Role::start]), 0)});
}

void flat_one_hot(Patch& patch, Operator op) {
  const Tensor indices = op[Role::indices];
  if (patch.obstacle().kind != Obstacle::Kind::limit) return;
  const size_t axis = stated_axis(op, op.result().rank());
  Tensors operands = op.operands();
  operands[0] = flattened(patch, indices);
  const Tensor rows = patch.copy(op, operands, patch.with_option(op, "axis", -1)).front();
  if (axis == indices.rank()) return patch.replace(op, {rows});
  const Dims sizes = around(op.result().dims(), axis);
  const std::array<size_t, 3> depth_second{0, 2, 1};
  patch.replace(
      op, {patch.transpose(patch.reshape(rows, {sizes[0], sizes[2], sizes[1]}), depth_second)});
}

}  // namespace shaper::lower
