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
bool fold_known_results(Patch& patch, Operator op) {
  bool folded = false;
  for (size_t index = 0; index < op.node().results.size(); ++index)
    folded |= fold_known_result(patch, op.result(index));
  return folded;
}

// RESHAPE(x, computed)  ->  RESHAPE(x, [..., -1, ...]), where at most one size of the result is
// open.
void fix_reshape_target(Patch& patch, Operator op) {
  const Tensor computed = op[Role::target];
  // LiteRT takes the option in place of an operand that is no INT32 vector.
  if (!computed || is_constant(patch.module(), computed.value()) ||
      computed.type() != TensorType::INT32 || computed.rank() != 1)
    return;
  const auto target = constant_target(op[Role::input].shape(), op.result().shape());
  if (!target) return;
  patch.become_reshape(op, op[Role::input], *target);
}

// STRIDED_SLICE(x, ...)  ->  an empty constant, if it selects nothing. XNNPACK takes over a slice
// whose bounds have become constants, and then gives an empty one elements.
void fold_empty_slice(Patch& patch, Operator op) {
  const Tensor result = op.result();
  if (!result.value().is_read() || constant_size(result) != 0) return;
  patch.make_constant(result, patch.module().storage.allocate(0));
}

}  // namespace

void fold_shape_arithmetic(Patch& patch, Operator op) {
  if (fold_known_results(patch, op)) return;
  switch (op.code()) {
    case OpCode::RESHAPE: return fix_reshape_target(patch, op);
    case OpCode::STRIDED_SLICE: return fold_empty_slice(patch, op);
    case OpCode::IF: return inline_call(patch, op);
    case OpCode::WHILE: return skip_idle_loop(patch, op);
    default: return;
  }
}

void inline_known_if(Patch& patch, Operator op) { inline_call(patch, op); }

}  // namespace shaper::rewrite
