// Operators that only pick elements, by a rule that depends on where those lie.

#include "passes/lower/expansions/places.h"

namespace shaper::lower {

// Step t of a sequence of length n comes from n - 1 - t, which is n - (2t + 1) steps on, unless t
// lies beyond n. The batch axis, the time axis and those between them are gathered as one.
void reverse_sequence(Patch& patch, Operator op) {
  using enum OpCode;
  if (!is_for_runtime(patch)) return;
  const auto& options = op.options<schema::ReverseSequenceOptions>();
  const Dims dims = op.result().dims();
  const auto time = static_cast<size_t>(options.seq_dim());
  const auto batch = static_cast<size_t>(options.batch_dim());
  const auto [first, last] = std::minmax(time, batch);
  require(first != last && last < dims.size());
  const Dims grid{dims[first], product(part(dims, first + 1, last)), dims[last]};
  const int64_t places = require_places(product(grid));
  const auto along = [&](size_t axis) {
    return axis == first ? Dims{grid[0], 1, 1} : Dims{1, 1, grid[2]};
  };
  const auto for_each_step = [&](int64_t start, int64_t stride) {
    return patch.int32s(along(time), sequence(require_number(dims[time]), start, stride));
  };

  const Tensor lengths =
      patch.reshape(patch.cast(op[Role::lengths], TensorType::INT32), along(batch));
  const Tensor moves =
      patch.cast(patch.op(LESS, {for_each_step(0, 1), lengths}), TensorType::INT32);
  Tensor distances = patch.op(MUL, {moves, patch.op(SUB, {lengths, for_each_step(1, 2)})});
  if (time == first) distances = patch.op(MUL, {distances, patch.list({grid[1] * grid[2]})});
  const Tensor sources = patch.op(ADD, {distances, patch.int32s(grid, sequence(places))});
  const Tensor x = patch.reshape(
      op[Role::input], {product(part(dims, 0, first)), places, product(part(dims, last + 1))});
  patch.replace(op, {patch.gather(x, 1, patch.reshape(sources, {places}))});
}

// SELECT_V2(EQUAL(row, column), diagonal, rest). The diagonal is as long as the shorter side, and
// is repeated along the other.
void diagonal(Patch& patch, Operator op) {
  using enum OpCode;
  const Tensor result = op.result();
  if (!is_for_runtime(patch) || result.is_quantized()) return;
  const Dims dims = result.dims();
  const Dim batch = product(part(dims, 0, dims.size() - 2));
  const int64_t rows = require_places(dims[dims.size() - 2]);
  const int64_t columns = require_places(dims.back());
  const Tensor is_diagonal = patch.op(EQUAL, {patch.int32s({1, rows, 1}, sequence(rows)),
                                              patch.int32s({1, 1, columns}, sequence(columns))});
  const bool is_new = op.is(MATRIX_DIAG);
  const Tensor elements =
      patch.reshape(op[is_new ? Role::input : Role::diagonal],
                    rows < columns ? Dims{batch, rows, 1} : Dims{batch, 1, columns});
  const Tensor rest = is_new ? patch.reshape(patch.scalar(0, result.type()), {1, 1, 1})
                             : patch.reshape(op[Role::input], {batch, rows, columns});
  patch.replace(op, {patch.op(SELECT_V2, {is_diagonal, elements, rest})});
}

}  // namespace shaper::lower
