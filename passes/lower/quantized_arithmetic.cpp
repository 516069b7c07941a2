// Quantised operators that a runtime refuses or gets wrong.

#include "ir/tensor/quantization.h"
#include "passes/lower/forms.h"
#include "passes/lower/quantized/reals.h"
#include "passes/target/tables/common_limits.h"

namespace shaper::lower {

// With both operands at the result's rank, it does not matter which of them the rank is taken from.
void scalar_of_higher_rank(Patch& patch, Operator op) {
  const Shape result = op.result().shape();
  for (const size_t slot : {size_t{0}, size_t{1}}) {
    const Tensor other = op.operand(slot);
    if (!result || !other.shape() || other.rank() == result->size() ||
        element_count(op.operand(1 - slot).shape()) != 1)
      continue;
    return patch.set_operand(op, slot, patch.reshape(other, *result));
  }
}

// No kernel runs these on several scales without converting between them.
void requantized(Patch& patch, Operator op) {
  const auto converted = [&](Tensor x, Tensor like) {
    require(Quantization(x.value()).is_per_tensor() && Quantization(like.value()).is_per_tensor());
    return same_encoding(x, like) ? x : patch.op(OpCode::QUANTIZE, {x}, {}, like);
  };
  if (!limits::rescales()(op)) return;
  Tensors operands = op.operands();
  if (op.is(OpCode::CONCATENATION) || op.is(OpCode::PACK)) {
    for (Tensor& operand : operands) operand = converted(operand, op.result());
    return patch.change(op, operands, op.node().options);
  }
  const Tensors results =
      patch.op(op.code(), operands, op.node().options, operands[0], op.node().results.size());
  for (size_t index = 0; index < results.size(); ++index)
    patch.replace(op.result(index), converted(results[index], op.result(index)));
}

// The result is rounded once, so it is within a step of any kernel that is itself.
void in_float(Patch& patch, Operator op) {
  const Tensor result = op.result();
  const bool requantizes = result.is_quantized();
  if (is_for_rank(patch) || patch.obstacle().severity == Severity::slow ||
      !data_of(op).is_quantized() || op.node().results.size() != 1 ||
      (requantizes && !Quantization(result.value()).is_per_tensor()))
    return;
  if (ignores_encodings(op)) return;
  Tensors operands = op.operands();
  if (op[Role::bias] && !op[Role::bias].is_quantized()) return;
  for (Tensor& operand : operands) operand = operand_in_reals(patch, op, operand);
  const Record options = float_options(patch, op);
  if (requantizes) {
    patch.become(op, OpCode::QUANTIZE, {patch.op(op.code(), operands, options)});
  } else {
    patch.become(op, op.code(), operands, options);
  }
}

void layer_in_float(Patch& patch, Operator op) {
  if (!is_for_runtime(patch)) return;
  if (!op.is(OpCode::QUANTIZE)) return in_float(patch, op);
  if (op[Role::input].is_quantized())
    patch.set_operand(op, Role::input, in_reals(patch, op[Role::input]));
}

}  // namespace shaper::lower
