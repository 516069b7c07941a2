// Elementwise operators in simpler ones.

#include <cmath>

#include "passes/lower/forms.h"

namespace shaper::lower {

// Clamps to the range, which first moves so that 0 is one of its steps, and rounds to a step.
void fake_quant(Patch& patch, Operator op) {
  using enum OpCode;
  constexpr int most_bits = 16;
  const auto& options = op.options<schema::FakeQuantOptions>();
  if (!is_for_runtime(patch) || !op.result().is_float()) return;
  require(options.num_bits() >= 2 && options.num_bits() <= most_bits, "it takes 2 to 16 bits");
  const float first = options.narrow_range() ? 1 : 0;
  const auto last = static_cast<float>((1 << options.num_bits()) - 1);
  const float step = (options.max() - options.min()) / (last - first);
  require(std::isnormal(step) && step > 0, "its range is empty");
  const float zero = std::round(std::clamp(first - options.min() / step, first, last));
  const Tensor low = patch.scalar((first - zero) * step);
  const Tensor high = patch.scalar((last - zero) * step);

  const Tensor clamped = patch.op(MINIMUM, {patch.op(MAXIMUM, {op[Role::input], low}), high});
  const Tensor steps = patch.op(MUL, {patch.op(SUB, {clamped, low}), patch.scalar(1 / step)});
  // ROUND would take a tie to the even step.
  const Tensor whole = patch.op(FLOOR, {patch.op(ADD, {steps, patch.scalar(0.5F)})});
  patch.replace(op, {patch.op(ADD, {patch.op(MUL, {whole, patch.scalar(step)}), low})});
}

// -1 - x turns the order of integers round and, unlike -x, never overflows.
void integer_maximum(Patch& patch, Operator op) {
  using enum OpCode;
  const Tensor result = op.result();
  if (!is_for_runtime(patch) || !is_index_type(result.type()) || result.is_quantized()) return;
  const auto flipped = [&](Tensor x) {
    return patch.op(SUB, {patch.scalar(-1, result.type()), x});
  };
  patch.replace(op, {flipped(patch.op(MINIMUM, {flipped(op.operand(0)), flipped(op.operand(1))}))});
}

}  // namespace shaper::lower
