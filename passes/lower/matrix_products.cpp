// Forms of FULLY_CONNECTED and BATCH_MATMUL that a target lacks.

#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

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

void matrix_input(Patch& patch, Operator op) {
  if (patch.obstacle().kind != Obstacle::Kind::limit || op.node().results.size() != 1) return;
  Tensors operands = op.operands();
  operands[0] = input_rows(patch, op);
  if (operands != op.operands())
    patch.replace(op, patch.copy(op, operands, patch.with_option(op, "keep_num_dims", 0)));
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

// One matrix on the right multiplies all rows of the left at once, and needs no copies.
void stretched_batches(Patch& patch, Operator op) {
  if (patch.obstacle().kind != Obstacle::Kind::limit || !multiplies_ranked_matrices(op)) return;
  const auto matrix_of = [](Tensor x) { return part(x.dims(), x.rank() - 2); };
  const Dims result = op.result().dims();
  const Dims batch = part(result, 0, result.size() - 2);
  Tensors operands = op.operands();
  const Tensor left = operands[0];
  const Tensor right = operands[1];
  if (product(right.dims()) == product(matrix_of(right)) &&
      !op.options<schema::BatchMatMulOptions>().adjoint_lhs()) {
    operands = {patch.reshape(left, {product(batch) * matrix_of(left)[0], left.dims().back()}),
                patch.reshape(right, matrix_of(right))};
  } else {
    for (Tensor& side : operands) side = patch.broadcast(side, batch + matrix_of(side));
  }
  if (operands != op.operands()) patch.replace(op, patch.copy(op, operands));
}

}  // namespace shaper::lower
