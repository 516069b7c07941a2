// Spending what inference knows of values, so that sizes need not be worked out at run time.

#include "ir/tensor/constants.h"
#include "passes/edit/inliner.h"
#include "passes/edit/reshape_target.h"
#include "passes/edit/result_folding.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

// OP(...)  ->  a constant, for each result whose elements are the same numbers in every run.
// The operator stays if it has other results or side effects. Inference follows only small tensors,
// so these constants need no budget.
bool fold_known_results(Rewriter& rewriter, Operator op) {
  bool folded = false;
  for (size_t index = 0; index < op.node().results.size(); ++index)
    folded |= fold_known_result(rewriter, op.result(index));
  return folded;
}

// RESHAPE(x, computed)  ->  RESHAPE(x, [..., -1, ...]), where at most one size of the result is
// open.
bool fix_reshape_target(Rewriter& rewriter, Operator op) {
  const Tensor computed = op[Role::target];
  // LiteRT takes the option in place of an operand that is no INT32 vector.
  if (!computed || is_constant(rewriter.module(), computed.value()) ||
      computed.type() != TensorType::INT32 || computed.shape().value_or(Dims{}).size() != 1)
    return false;
  const auto target = constant_target(op[Role::input].shape(), op.result().shape());
  if (!target) return false;
  rewriter.set_target(op, *target);
  return true;
}

// STRIDED_SLICE(x, ...)  ->  an empty constant, if it selects nothing. XNNPACK takes over a slice
// whose bounds have become constants, and then gives an empty one elements.
bool fold_empty_slice(Rewriter& rewriter, Operator op) {
  const Tensor result = op.result();
  if (!result.value().is_read() || constant_size(result) != 0) return false;
  rewriter.make_constant(result, rewriter.module().storage.allocate(0));
  return true;
}

}  // namespace

bool fold_shape_arithmetic(Rewriter& rewriter, Operator op) {
  if (fold_known_results(rewriter, op)) return true;
  switch (op.code()) {
    case OpCode::RESHAPE: return fix_reshape_target(rewriter, op);
    case OpCode::STRIDED_SLICE: return fold_empty_slice(rewriter, op);
    case OpCode::IF: return inline_taken_branch(rewriter, op);
    case OpCode::WHILE: return skip_idle_loop(rewriter, op);
    default: return false;
  }
}

bool inline_known_if(Rewriter& rewriter, Operator op) { return inline_taken_branch(rewriter, op); }

}  // namespace shaper::rewrite
