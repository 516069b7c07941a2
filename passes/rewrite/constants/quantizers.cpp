// Operators that round or re-encode values.

#include <cmath>

#include "ir/tensor/quantization.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;

/// The real numbers that a tensor can hold: `scale` times each integer in `steps`.
struct Grid {
  float scale;
  Range steps;
};

/// Only for a tensor of 8 or 16 bits with one scale.
std::optional<Grid> grid_of(Tensor tensor) {
  const auto stored = integer_range(tensor.type());
  if (!tensor.is_quantized() || !stored || byte_width(tensor.type()) > 2) return std::nullopt;
  const Quantization quantization(tensor.value());
  const std::vector<int64_t> zeros = quantization.zero_points();
  if (!quantization.is_per_tensor() || zeros.empty() || !stored->contains(zeros[0]))
    return std::nullopt;
  return Grid{quantization.scales()[0], {stored->min - zeros[0], stored->max - zeros[0]}};
}

/// Whether quantising `input` to `middle` and then to `result` gives what one step does. Only one
/// of the steps may round, and the clamp in the middle must be idle or covered by the last.
bool one_step_suffices(Tensor input, Tensor middle, Tensor result) {
  const auto between = grid_of(middle);
  const auto last = grid_of(result);
  if (!between || !last || between->scale != last->scale) return false;
  const bool is_covered = between->steps.contains(last->steps);
  if (input.is_float()) return is_covered;
  // LiteRT lacks some conversions to and from 16 bits.
  const auto first = grid_of(input);
  return first && first->scale == last->scale && byte_width(input.type()) == 1 &&
         byte_width(result.type()) == 1 && (is_covered || between->steps.contains(first->steps));
}

}  // namespace

// FAKE_QUANT(x)  ->  x, which is no longer rounded or clamped.
void remove_fakequant(Patch& patch, Operator op) {
  if (op[Role::input].is_float() && op.result().is_float())
    patch.replace(op.result(), op[Role::input]);
}

// DEQUANTIZE(QUANTIZE(x))  ->  x for a real x, which is no longer rounded or clamped.
void remove_quantdequant(Patch& patch, Operator op) {
  const Tensor x = op[Role::input].producer(QUANTIZE)[Role::input];
  if (x.is_float() && op.result().is_float()) patch.replace(op.result(), x);
}

// DEQUANTIZE(QUANTIZE(DEQUANTIZE(QUANTIZE(product))))  ->  DEQUANTIZE(QUANTIZE(product)), for
// backends whose matrix products give another type than they take.
void remove_qdq_for_mpo(Patch& patch, Operator op) {
  const Operator outer = op[Role::input].producer(QUANTIZE);
  const Operator inner = outer[Role::input].producer(DEQUANTIZE)[Role::input].producer(QUANTIZE);
  const Tensor product = inner[Role::input];
  if (!product.is_float() ||
      (product.made_by() != FULLY_CONNECTED && product.made_by() != BATCH_MATMUL))
    return;
  patch.set_operand(outer, Role::input, product);
}

// QUANTIZE(DEQUANTIZE(x))  ->  x, where x has that encoding. FLOAT32 holds each step of 16 bits
// closely enough that it rounds back to itself.
void cancel_dequantize_quantize(Patch& patch, Operator op) {
  const Tensor x = op[Role::input].producer(DEQUANTIZE)[Role::input];
  const auto grid = op[Role::input].is_float() ? grid_of(x) : std::nullopt;
  if (grid && std::isnormal(grid->scale) && same_encoding(x, op.result()))
    patch.replace(op.result(), x);
}

// QUANTIZE(x)  ->  x, where x has that encoding already.
// QUANTIZE(QUANTIZE(x))  ->  QUANTIZE(x), where the inner one loses nothing that the outer keeps.
void remove_redundant_quantize(Patch& patch, Operator op) {
  const Tensor operand = op[Role::input];
  if (grid_of(operand) && same_encoding(operand, op.result()) &&
      patch.can_replace(op.result(), operand))
    return patch.replace(op.result(), operand);
  const Tensor x = operand.producer(QUANTIZE)[Role::input];
  if (!x || !one_step_suffices(x, operand, op.result())) return;
  patch.set_operand(op, Role::input, x);
}

}  // namespace shaper::rewrite
