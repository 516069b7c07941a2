// Forms of FULLY_CONNECTED and BATCH_MATMUL that a target lacks.

#include <numeric>

#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

std::vector<size_t> matrix_transposition(Tensor matrices) {
  std::vector<size_t> order(matrices.rank());
  std::iota(order.begin(), order.end(), size_t{0});
  std::swap(order.back(), order[order.size() - 2]);
  return order;
}

Tensor transposed_matrices(Patch& patch, Tensor matrices) {
  return patch.transpose(matrices, matrix_transposition(matrices));
}

bool multiplies_ranked_matrices(Operator op) {
  return op[Role::left].rank() >= 2 && op[Role::right].rank() >= 2 && op.result().rank() >= 2;
}

Record matmul_options(Patch& patch, Operator op, bool adjoint_left, bool adjoint_right) {
  return patch.make(schema::CreateBatchMatMulOptions, adjoint_left, adjoint_right,
                    op.options<schema::BatchMatMulOptions>().asymmetric_quantize_inputs());
}

}  // namespace

void keep_num_dims(Patch& patch, Operator op) {
  const Tensor input = op[Role::input];
  const Shape result = op.result().shape();
  if (lacks_kernel(patch) || !op.options<schema::FullyConnectedOptions>().keep_num_dims() ||
      !result || !input.shape() || op.node().results.size() != 1)
    return;
  const Record flat = patch.with_option(op, "keep_num_dims", 0);

  const Tensor rows = patch.op(OpCode::FULLY_CONNECTED, op.operands(), flat, op.result());
  patch.replace(op, {rows});
}

void vector_input(Patch& patch, Operator op) {
  const Tensor input = op[Role::input];
  const Shape dims = input.shape();
  if (input.rank() != 1 || !is_static(dims) || !is_static(op.result().shape()) ||
      op.node().results.size() != 1)
    return;
  const Dims row = Dims{1} + *dims;
  Tensors operands = op.operands();
  operands[0] = patch.reshape(input, row);
  const Record flat = patch.with_option(op, "keep_num_dims", 0);
  const Tensor rows = patch.op(OpCode::FULLY_CONNECTED, operands, flat, op.result());
  patch.replace(op, {rows});
}

void matmul_by_constant(Patch& patch, Operator op) {
  Tensor left = op[Role::left];
  const Tensor right = op[Role::right];
  if (!multiplies_ranked_matrices(op) || !left.is_float() || !right.is_float() ||
      !right.is_plain_constant() || right.rank() > left.rank())
    return;
  const auto& options = op.options<schema::BatchMatMulOptions>();
  const Dims dims = *right.shape();
  const Dims matrix(dims.end() - 2, dims.end());
  if (product(dims) != product(matrix)) return;
  Tensor weights = patch.reshape(right, matrix);
  if (!options.adjoint_rhs()) weights = transposed_matrices(patch, weights);
  if (options.adjoint_lhs()) left = transposed_matrices(patch, left);
  const Record layer = patch.module().storage.record(
      *info(OpCode::FULLY_CONNECTED).options, [&](TableWriter& writer) {
        writer.scalar(schema::FullyConnectedOptions::VT_KEEP_NUM_DIMS,
                      int64_t{left.rank() > 2 ? 1 : 0});
      });
  patch.become(op, OpCode::FULLY_CONNECTED, {left, weights, Tensor{}}, layer);
}

// A * B is the transpose of B' * A'.
void matmul_of_constant(Patch& patch, Operator op) {
  const Tensor left = op[Role::left];
  const Tensor right = op[Role::right];
  if (!multiplies_ranked_matrices(op) || !left.is_plain_constant() || right.is_plain_constant() ||
      left.type() != right.type())
    return;

  const auto& options = op.options<schema::BatchMatMulOptions>();
  const Record swapped = matmul_options(patch, op, !options.adjoint_rhs(), !options.adjoint_lhs());
  patch.replace(op.result(),
                transposed_matrices(
                    patch, patch.op(OpCode::BATCH_MATMUL, {right, left}, swapped, op.result())));
}

}  // namespace shaper::lower
