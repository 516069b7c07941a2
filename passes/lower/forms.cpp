#include "passes/lower/forms.h"

#include <numeric>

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

Dims rows_read_by(Operator layer) {
  const Dims result = layer.result().dims();
  const Dims weights = layer[Role::weights].dims();
  require(!result.empty() && weights.size() == 2);
  return {product(part(result, 0, result.size() - 1)), weights[1]};
}

Tensor transposed_matrices(Patch& patch, Tensor matrices) {
  std::vector<size_t> order(matrices.rank());
  std::iota(order.begin(), order.end(), size_t{0});
  std::swap(order.back(), order[order.size() - 2]);
  return patch.transpose(matrices, order);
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
