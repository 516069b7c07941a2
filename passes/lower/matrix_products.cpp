// Forms of FULLY_CONNECTED and BATCH_MATMUL that a target lacks.

#include <numeric>

#include "passes/edit/size_arithmetic.h"
#include "passes/lower/lowering.h"
#include "passes/lower/speller.h"
#include "passes/target/operator_tests.h"

namespace shaper {
namespace {

std::vector<size_t> matrix_transposition(Tensor matrices) {
  std::vector<size_t> order(when::rank(matrices));
  std::iota(order.begin(), order.end(), size_t{0});
  std::swap(order.back(), order[order.size() - 2]);
  return order;
}

Tensor transposed_matrices(Editor& editor, Tensor matrices) {
  const std::vector<size_t> order = matrix_transposition(matrices);
  if (editor.can_transpose(matrices, order)) return editor.transposed(matrices, order);
  const std::vector<int64_t> permutation(order.begin(), order.end());
  return editor.add(OpCode::TRANSPOSE, {matrices, editor.int32s(permutation)}, {}, matrices);
}

bool multiplies_ranked_matrices(Operator op) {
  return when::rank(op[Role::left]) >= 2 && when::rank(op[Role::right]) >= 2 &&
         when::rank(op.result()) >= 2;
}

Record matmul_options(Editor& editor, Operator op, bool adjoint_left, bool adjoint_right) {
  return editor.make(schema::CreateBatchMatMulOptions, adjoint_left, adjoint_right,
                     op.options<schema::BatchMatMulOptions>().asymmetric_quantize_inputs());
}

}  // namespace

bool lower_keep_num_dims(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  Speller s(editor, op);
  const Tensor input = op[Role::input];
  const Shape result = op.result().shape();
  if (!op.options<schema::FullyConnectedOptions>().keep_num_dims() || !result || !input.shape() ||
      op.node().results.size() != 1)
    return false;
  const Record flat = editor.with_option(op, "keep_num_dims", 0);
  SizeArithmetic sizes(editor);
  sizes.offer(input, *input.shape());
  if (!sizes.can_target(*result) || !s.is_helped_by({.options = flat})) return false;
  const Tensor rows = editor.add(OpCode::FULLY_CONNECTED, op.operands(), flat, op.result());
  return s.finish(result->size() == 2 ? rows : sizes.reshape(rows, *result));
}

bool lower_vector_input(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  Speller s(editor, op);
  const Tensor input = op[Role::input];
  const Shape dims = input.shape();
  if (when::rank(input) != 1 || !is_static(dims) || !is_static(op.result().shape()) ||
      op.node().results.size() != 1)
    return false;
  const Dims row = Dims{1} + *dims;
  if (!s.is_helped_by({.shapes = {{input, row}}})) return false;
  std::vector<Tensor> operands = op.operands();
  operands[0] = s.reshape(input, row);
  const Record flat = editor.with_option(op, "keep_num_dims", 0);
  const Tensor rows = editor.add(OpCode::FULLY_CONNECTED, operands, flat, op.result());
  return s.finish(s.reshape(rows, *op.result().shape()));
}

bool lower_matmul_by_constant(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  const Speller s(editor, op);
  Tensor left = op[Role::left];
  const Tensor right = op[Role::right];
  if (!multiplies_ranked_matrices(op) || !left.is_float() || !right.is_float() ||
      !right.is_plain_constant() || when::rank(right) > when::rank(left) ||
      !s.has({OpCode::FULLY_CONNECTED, OpCode::TRANSPOSE}))
    return false;
  const auto& options = op.options<schema::BatchMatMulOptions>();
  const Dims dims = *right.shape();
  const Dims matrix(dims.end() - 2, dims.end());
  if (product(dims) != product(matrix)) return false;
  Tensor weights = dims.size() == 2 ? right : editor.constant(right.type(), matrix, right.buffer());
  if (!options.adjoint_rhs()) weights = transposed_matrices(editor, weights);
  if (options.adjoint_lhs()) left = transposed_matrices(editor, left);
  const Record layer = editor.module().storage.record(
      *info(OpCode::FULLY_CONNECTED).options, [&](TableWriter& writer) {
        writer.scalar(schema::FullyConnectedOptions::VT_KEEP_NUM_DIMS,
                      int64_t{when::rank(left) > 2 ? 1 : 0});
      });
  editor.become(op, OpCode::FULLY_CONNECTED, {left, weights, Tensor{}}, layer);
  return true;
}

// A * B is the transpose of B' * A'.
bool lower_matmul_of_constant(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  Speller s(editor, op);
  const Tensor left = op[Role::left];
  const Tensor right = op[Role::right];
  if (!multiplies_ranked_matrices(op) || !left.is_plain_constant() || right.is_plain_constant() ||
      left.type() != right.type() || !s.has({OpCode::TRANSPOSE}, left.type()))
    return false;
  const bool becomes_layer =
      left.is_float() && when::rank(left) == 2 && s.has({OpCode::FULLY_CONNECTED});
  if (!becomes_layer && !s.is_helped_by({.operands = {right, left}})) return false;
  const auto& options = op.options<schema::BatchMatMulOptions>();
  const Record swapped = matmul_options(editor, op, !options.adjoint_rhs(), !options.adjoint_lhs());
  return s.finish(transposed_matrices(
      editor, editor.add(OpCode::BATCH_MATMUL, {right, left}, swapped, op.result())));
}

}  // namespace shaper
