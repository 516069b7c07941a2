// Other ways to read and write at indices. LiteRT fails on an index outside its axis, so all are
// taken to lie inside.

#include "ir/tensor/quantization.h"
#include "passes/evaluate/kernels.h"
#include "passes/infer/shapes/axes.h"
#include "passes/lower/rebuilder.h"

namespace shaper::forms {
namespace {

using enum OpCode;

constexpr size_t most_runs_sliced = 32;

size_t gathered_axis(Operator op) {
  return shapes::axis_of(op.node().options.scalar("axis"), rank_of(op[Role::input]));
}

Tensor flattened(Rebuilder& b, Tensor x) { return b.reshape(x, {element_count(x.shape())}); }

/// LiteRT multiplies such a table by its scales, and ignores zero points.
bool is_symmetric_table(Operator op) {
  const Quantization quantization(op[Role::table].value());
  return op.result().is_float() && op[Role::table].is_plain_constant() &&
         op[Role::table].type() != TensorType::UINT8 &&
         (quantization.is_per_tensor() ||
          (quantization.is_per_axis() && quantization.axis() == 0)) &&
         std::ranges::all_of(quantization.zero_points(), [](int64_t zero) { return zero == 0; });
}

/// Floats hold every place exactly, and keep the order of numbers beyond.
Tensor clamped(Rebuilder& b, Tensor x, int64_t most) {
  const TensorType type = b.judge().has(MAXIMUM, x.type()) ? x.type() : TensorType::FLOAT32;
  const Tensor from_zero = b.add(MAXIMUM, {b.cast(x, type), b.scalar(type, 0)});
  return b.cast(b.add(MINIMUM, {from_zero, b.scalar(type, most)}), x.type());
}

/// `x` with `update` written into it. The two are equal in size along the axes before `axis`.
Tensor updated(Rebuilder& b, Tensor x, Tensor update, Tensor starts, size_t axis) {
  if (axis == rank_of(x)) return update;
  if (dims_of(x)[axis] == dims_of(update)[axis]) return updated(b, x, update, starts, axis + 1);
  const int64_t size = Rebuilder::number(dims_of(x)[axis]);
  const int64_t count = Rebuilder::number(dims_of(update)[axis]);
  const auto numbers = [&](int64_t length, int64_t first, int64_t stride) {
    return b.editor().int32s(sequence(length, first, stride));
  };
  const Tensor start = clamped(b, b.slice(starts, 0, static_cast<int64_t>(axis), 1), size - count);
  if (part(dims_of(x), axis + 1) != part(dims_of(update), axis + 1)) {
    const Tensor window = b.gather(x, axis, b.add(ADD, {numbers(count, 0, 1), start}));
    update = updated(b, window, update, starts, axis + 1);
  }
  // Place i is read from the update, which lies behind x, where start <= i < start + count.
  const Tensor has_begun = b.add(SUB, {numbers(size, 1, 1), start});
  const Tensor is_left = b.add(ADD, {numbers(size, count, -1), start});
  const Tensor is_inside = b.add(MUL, {clamped(b, has_begun, 1), clamped(b, is_left, 1)});
  const Tensor jumps = b.add(MUL, {is_inside, b.add(SUB, {b.list({size}), start})});
  const Tensor both = b.concatenate({x, update}, axis);
  return b.gather(both, axis, b.add(ADD, {numbers(size, 0, 1), jumps}));
}

}  // namespace

Tensors lookup_as_gather(Rebuilder& b, Operator op) {
  const Tensor table = op[Role::table];
  const Tensor ids = op[Role::ids];
  if (same_encoding(table, op.result())) return {b.gather(table, 0, ids)};
  if (!is_symmetric_table(op) || table.type() != TensorType::INT8) return {};
  const Quantization quantization(table.value());
  if (quantization.is_per_tensor())
    return {b.add(DEQUANTIZE, {b.gather(table, 0, ids)}, {}, op.result())};
  const Dims dims = dims_of(table);
  if (dims[0] != std::ssize(quantization.scales())) return {};
  const Tensor integers = b.editor().constant(table.type(), dims, table.buffer());
  b.editor().module()[integers.ref()].buffer = table.value().buffer;
  const Tensor scales =
      b.editor().floats(Dims{dims[0]} + Dims(dims.size() - 1, 1), quantization.scales());
  return {b.add(
      MUL, {b.cast(b.gather(integers, 0, ids), TensorType::FLOAT32), b.gather(scales, 0, ids)})};
}

Tensors lookup_in_floats(Rebuilder& b, Operator op) {
  const Tensor table = op[Role::table];
  if (b.judge().is_delegate() || !is_symmetric_table(op) || !kernels::can_dequantize(table))
    return {};
  return {b.gather(b.add(DEQUANTIZE, {table}, {}, op.result()), 0, op[Role::ids])};
}

Tensors gather_nd_as_gather(Rebuilder& b, Operator op) {
  const Dims table = dims_of(op[Role::input]);
  const Dims dims = dims_of(op[Role::indices]);
  const auto depth = static_cast<size_t>(Rebuilder::number(dims.back()));
  if (depth == 0) return {};
  const Tensor rows = b.reshape(b.cast(op[Role::indices], TensorType::INT32),
                                {product(part(dims, 0, dims.size() - 1)), dims.back()});
  Tensor places = b.slice(rows, 1, 0, 1);
  for (size_t axis = 1; axis < depth; ++axis) {
    places = b.add(ADD, {b.add(MUL, {places, b.list({table[axis]})}),
                         b.slice(rows, 1, static_cast<int64_t>(axis), 1)});
  }
  const Tensor x =
      b.reshape(op[Role::input], Dims{product(part(table, 0, depth))} + part(table, depth));
  return {b.gather(x, 0, flattened(b, places))};
}

Tensors flat_gather(Rebuilder& b, Operator op) {
  const Tensor x = op[Role::input];
  const Tensor indices = op[Role::indices];
  const size_t axis = gathered_axis(op);
  const Dims table = around(dims_of(x), axis);
  const int64_t stated = op.node().options.scalar("batch_dims");
  if (stated == 0) {
    if (rank_of(indices) == 1 && rank_of(x) <= table.size()) return {};
    if (rank_of(x) <= table.size()) return {b.gather(x, axis, flattened(b, indices))};
    return {b.gather(b.reshape(x, table), 1, flattened(b, indices))};
  }
  const Dims dims = dims_of(indices);
  const auto shared = static_cast<size_t>(stated < 0 ? stated + std::ssize(dims) : stated);
  const Dim batch = product(part(dims, 0, shared));
  const Tensor row_starts =
      table[0].is_number() && table[1].is_number()
          ? b.editor().int32s(sequence(table[0].offset(), 0, table[1].offset()))
          : b.add(RANGE, {b.integers({}, {0}), b.integers({}, {table[0] * table[1]}),
                          b.integers({}, {table[1]})});
  const Tensor places = b.add(
      ADD, {b.reshape(b.cast(indices, TensorType::INT32), {batch, 1, product(part(dims, shared))}),
            b.reshape(row_starts, {batch, product(part(dims_of(x), shared, axis)), 1})});
  const Tensor rows = b.reshape(x, {table[0] * table[1], table[2]});
  return {b.gather(rows, 0, flattened(b, places))};
}

Tensors gather_as_slices(Rebuilder& b, Operator op) {
  const Tensor x = op[Role::input];
  const Tensor indices = op[Role::indices];
  if (!indices.is_plain_constant() || op.node().options.scalar("batch_dims") != 0) return {};
  const size_t axis = gathered_axis(op);
  const Bytes data = indices.data();
  std::vector<Range> runs;
  for (size_t at = 0; at < data.size(); at += byte_width(indices.type())) {
    const int64_t place = load_integer(indices.type(), &data[at]);
    if (place < 0 || place >= range(dims_of(x)[axis]).min) return {};
    if (runs.empty() || runs.back().max + 1 != place) runs.push_back({.min = place});
    runs.back().max = place;
    if (runs.size() > most_runs_sliced) return {};
  }
  Tensors pieces;
  for (const Range run : runs) pieces.push_back(b.slice(x, axis, run.min, run.max - run.min + 1));
  return {b.concatenate(pieces, axis)};
}

// Both branches lie in one list, and the condition moves each index from the first to the second.
// No arithmetic touches the elements, so an infinity or a NaN that is not selected does no harm.
Tensors select_as_gather(Rebuilder& b, Operator op) {
  const Tensor no = op[Role::when_false];
  const Tensor yes = op[Role::when_true];
  if (!op.result().is_float()) return {};
  const int64_t skipped = Rebuilder::number(element_count(no.shape()));
  const auto places = [&](Tensor branch, int64_t first) {
    const int64_t count = Rebuilder::number(element_count(branch.shape()));
    return b.editor().int32s(dims_of(branch), sequence(count, first));
  };
  Dims flags = dims_of(op[Role::condition]);
  // The condition of a SELECT may have one element for each place of the first axis.
  if (op.is(SELECT) && flags.size() == 1 && rank_of(yes) > 1) flags.resize(rank_of(yes), 1);
  const Tensor chosen = b.reshape(b.cast(op[Role::condition], TensorType::INT32), flags);
  const Tensor in_no = places(no, 0);
  const Tensor jumps =
      same_shape(no, yes) ? b.integers({}, {skipped}) : b.add(SUB, {places(yes, skipped), in_no});
  const Tensor indices = b.add(ADD, {in_no, b.add(MUL, {chosen, jumps})});
  const Tensor both = b.concatenate({flattened(b, no), flattened(b, yes)}, 0);
  return {b.gather(both, 0, flattened(b, indices))};
}

// The start is clamped so that the update fits, and so must not be cut to 32 bits first.
Tensors update_as_gather(Rebuilder& b, Operator op) {
  const Tensor x = op[Role::input];
  if (op[Role::start].type() != TensorType::INT32 || !same_encoding(x, op[Role::update])) return {};
  return {updated(b, x, op[Role::update], flattened(b, op[Role::start]), 0)};
}

}  // namespace shaper::forms
