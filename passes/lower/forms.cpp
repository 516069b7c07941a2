#include "passes/lower/forms.h"

#include "passes/infer/shapes/axes.h"
#include "passes/target/table.h"

namespace shaper::lower {

Target objector(const Patch& patch) {
  const Target& target = patch.target();
  return patch.obstacle().table == target.table() ? target : target.runtime();
}

bool lacks_kernel(const Patch& patch) {
  const Obstacle::Kind kind = patch.obstacle().kind;
  return kind == Obstacle::Kind::no_kernel || kind == Obstacle::Kind::type;
}

bool is_for(const Patch& patch, const Limit& limit) {
  return patch.obstacle().limit != nullptr && patch.obstacle().limit->reason == limit.reason;
}

bool has_ranked_operands(Operator op) {
  return std::ranges::all_of(op.operands(), [](Tensor each) { return !each || each.shape(); });
}

size_t stated_axis(Operator op, size_t rank) {
  return shapes::axis_of(op.node().options.scalar("axis"), rank);
}

Dims rows_read_by(Operator layer) {
  const Dims result = layer.result().dims();
  const Dims weights = layer[Role::weights].dims();
  require(!result.empty() && weights.size() == 2);
  return {product(part(result, 0, result.size() - 1)), weights[1]};
}

Tensor transposed_matrices(Patch& patch, Tensor matrices) {
  Order order = identity(matrices.rank());
  std::swap(order.back(), order[order.size() - 2]);
  return patch.transpose(matrices, order);
}

Tensor swap_last_axes(Patch& patch, Tensor x) {
  Dims dims = x.dims();
  Dim& rows = dims[dims.size() - 2];
  std::swap(rows, dims.back());
  return rows == 1 || dims.back() == 1 ? patch.reshape(x, dims) : transposed_matrices(patch, x);
}

Tensor padded(Patch& patch, Tensor x, const Numbers& amounts, Tensor fill) {
  if (std::ranges::count(amounts, 0) == std::ssize(amounts)) return x;
  Tensors operands{x, patch.int32s({std::ssize(amounts) / 2, 2}, amounts)};
  if (fill) operands.push_back(fill);
  return patch.op(fill ? OpCode::PADV2 : OpCode::PAD, operands, {}, x);
}

Tensor polynomial(Patch& patch, Tensor x, std::span<const float> coefficients) {
  Tensor sum;
  for (const float coefficient : coefficients) {
    const Tensor term = patch.scalar(coefficient);
    sum = patch.op(OpCode::MUL, {x, sum ? patch.op(OpCode::ADD, {sum, term}) : term});
  }
  return sum;
}

Dims around(const Dims& dims, size_t axis) {
  return {product(part(dims, 0, axis)), dims[axis], product(part(dims, axis + 1))};
}

Numbers sequence(int64_t count, int64_t start, int64_t stride) {
  constexpr int64_t longest = int64_t{1} << 22;
  require(count <= longest);
  Numbers numbers;
  for (int64_t i = 0; i < count; ++i) numbers.push_back(start + i * stride);
  return numbers;
}

}  // namespace shaper::lower
