// TensorFlow operators that a builtin computes, for the types and ranks that its kernel takes.

#include <algorithm>
#include <initializer_list>

#include "passes/lower/lowering.h"
#include "passes/lower/tensorflow/tensorflow.h"
#include "passes/rewrite/narrowing.h"
#include "passes/rewrite/table.h"
#include "passes/target/rank_limits.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;
using enum TensorType;

bool has_rank(Tensor tensor, size_t lowest, size_t highest) {
  const Shape dims = tensor.shape();
  return dims && lowest <= dims->size() && dims->size() <= highest;
}

bool has_type(Tensor tensor, std::initializer_list<TensorType> types) {
  return std::ranges::count(types, tensor.type()) > 0;
}

/// Whether both operands and the result are plain numbers of one of these types. TensorFlow's
/// arithmetic ignores quantisation, and that of the builtins does not.
bool computes_in(Operator op, std::initializer_list<TensorType> types) {
  const Tensor result = op.result();
  return has_type(result, types) && !result.is_quantized() &&
         same_encoding(op.operand(0), result) && same_encoding(op.operand(1), result);
}

/// What `operand` is a broadcast of, if that and `other` still span `result`; else `operand`.
Tensor without_broadcast(Tensor operand, Tensor other, const Dims& result) {
  const Operator op = operand.producer();
  if (!op.is(BROADCAST_TO) && !is_tensorflow(op, "BroadcastTo", 2)) return operand;
  const Tensor input = op.operand(0);
  if (!same_encoding(input, operand) || !has_rank(input, 0, result.size())) return operand;
  for (size_t from_end = 1; from_end <= result.size(); ++from_end) {
    const auto spans = [&](const Shape& dims) {
      return dims && from_end <= dims->size() &&
             (*dims)[dims->size() - from_end] == result[result.size() - from_end];
    };
    if (!spans(input.shape()) && !spans(other.shape())) return operand;
  }
  return input;
}

}  // namespace

// AddV2(a, b)  ->  ADD(a, b), without a broadcast of a or b that ADD does by itself.
void resolve_customop_add(Patch& patch, Operator op) {
  if (!is_tensorflow(op, "AddV2", 2) || !computes_in(op, {FLOAT32, INT32, INT64}) ||
      !has_rank(op.result(), 0, portable_rank(ADD)))
    return;
  const Dims dims = *op.result().shape();
  const Tensor a = without_broadcast(op.operand(0), op.operand(1), dims);
  const Tensor b = without_broadcast(op.operand(1), a, dims);
  patch.become(op, ADD, {a, b}, patch.make(schema::CreateAddOptions, Activation::NONE, true));
}

// BatchMatMul(a, b), or its V2 or V3  ->  BATCH_MATMUL(a, b).
void resolve_customop_batchmatmul(Patch& patch, Operator op) {
  const auto is = [&](std::string_view name) { return is_tensorflow(op, name, 2); };
  if (!(is("BatchMatMul") || is("BatchMatMulV2") || is("BatchMatMulV3")) ||
      !computes_in(op, {FLOAT32}) || !has_rank(op.operand(0), 2, portable_rank(BATCH_MATMUL)) ||
      !has_rank(op.operand(1), 2, portable_rank(BATCH_MATMUL)))
    return;
  lower::tensorflow_builtin(patch, op);
}

// MatMul(a, b)  ->  FULLY_CONNECTED(a, b transposed) for a constant b. Any other b, or one too
// large to copy, would need a TRANSPOSE at run time, so that gives BATCH_MATMUL(a, b).
void resolve_customop_matmul(Patch& patch, Operator op) {
  const Tensor a = op.operand(0);
  const Tensor b = op.operand(1);
  if (!is_tensorflow(op, "MatMul", 2) || !computes_in(op, {FLOAT32}) || !has_rank(a, 2, 2) ||
      !has_rank(b, 2, 2))
    return;
  const CustomOptions options(op.node());
  const bool transpose_a = options.flag("transpose_a");
  const bool transpose_b = options.flag("transpose_b");
  if (!b.is_plain_constant() || element_count(b.shape()) == 0 ||
      (!transpose_b && !patch.can_transpose(b, {1, 0}))) {
    lower::tensorflow_builtin(patch, op);
    return;
  }
  constexpr std::array<size_t, 2> swap{1, 0};
  const Tensor input = transpose_a ? patch.transpose(a, swap) : a;
  const Tensor weights = transpose_b ? b : patch.transpose(b, swap);
  patch.become(op, FULLY_CONNECTED, {input, weights, {}}, patch.make([](Builder& builder) {
    return schema::CreateFullyConnectedOptions(builder);
  }));
}

void resolve_customop_max_pool_with_argmax(Patch& patch, Operator op) {
  lower::max_pool_with_argmax(patch, op);
}

// SplitV(x, sizes, axis)  ->  SPLIT_V(x, sizes, axis). Known INT64 sizes become INT32, which all
// runtimes take; an axis must.
void resolve_customop_splitv(Patch& patch, Operator op) {
  const size_t pieces = op.node().results.size();
  if (pieces == 0 || !is_tensorflow(op, "SplitV", 3, pieces)) return;
  const Tensor input = op.operand(0);
  const Tensor sizes = op.operand(1);
  const Tensor axis = op.operand(2);
  const auto narrow_sizes = narrow_numbers(sizes);
  const auto narrow_axis = narrow_numbers(axis);
  if (!has_type(input, {FLOAT32, INT8, UINT8, INT16, INT32, INT64}) ||
      !is_index_type(sizes.type()) || !has_rank(sizes, 1, 1) || element_count(axis.shape()) != 1 ||
      (axis.type() != INT32 && !narrow_axis))
    return;
  for (size_t piece = 0; piece < pieces; ++piece) {
    if (!same_encoding(op.result(piece), input)) return;
  }
  patch.become(op, SPLIT_V,
               {input, narrow_sizes ? patch.int32s(*narrow_sizes) : sizes,
                narrow_axis ? patch.int32s({}, *narrow_axis) : axis},
               patch.make(schema::CreateSplitVOptions, static_cast<int32_t>(pieces)));
}

// BroadcastTo(x, shape)  ->  BROADCAST_TO(x, shape).
void resolve_former_customop(Patch& patch, Operator op) {
  if (!is_tensorflow(op, "BroadcastTo", 2) || !same_encoding(op.operand(0), op.result()) ||
      byte_width(op.result().type()) == 0 || !is_index_type(op.operand(1).type()) ||
      !has_rank(op.operand(1), 1, 1) || !has_rank(op.result(), 0, portable_rank(BROADCAST_TO)))
    return;
  patch.become(op, BROADCAST_TO, op.operands());
}

}  // namespace shaper::rewrite
