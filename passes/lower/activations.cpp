// FLOAT32 activation functions in simpler arithmetic.

#include <numbers>

#include "passes/edit/activations.h"
#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

/// Rewrites ask for some of these too.
bool can_decompose(const Patch& patch, Operator op) {
  return (patch.purpose() != Purpose::lowering || !is_for_rank(patch)) &&
         op.operand(0).is_float() && op.result().is_float();
}

/// x * LOGISTIC(x * p(x * x)), where the coefficients of p start with the highest.
void decompose_gelu(Patch& patch, Operator op, std::span<const float> coefficients) {
  using enum OpCode;
  if (!can_decompose(patch, op)) return;
  const Tensor x = op[Role::input];
  const Tensor powers =
      polynomial(patch, patch.op(MUL, {x, x}), coefficients.first(coefficients.size() - 1));
  const Tensor sum = patch.op(ADD, {powers, patch.scalar(coefficients.back())});
  patch.replace(op.result(), patch.op(MUL, {x, patch.op(LOGISTIC, {patch.op(MUL, {x, sum})})}));
}

}  // namespace

// (1 + tanh(u)) / 2 is LOGISTIC(2 * u).
void tanh_gelu(Patch& patch, Operator op) {
  constexpr float slope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  if (op.options<schema::GeluOptions>().approximate())
    decompose_gelu(patch, op, std::array{0.044715F * slope, slope});
}

// A minimax fit, whose error is at most 3.1e-6 before rounding. The polynomial grows without bound,
// so large inputs need no clamp.
void erf_gelu(Patch& patch, Operator op) {
  constexpr std::array fit{2.23816544e-06F, -6.1162029e-05F, -0.000249723202F, 0.0729375818F,
                           1.59565627F};
  if (!op.options<schema::GeluOptions>().approximate()) decompose_gelu(patch, op, fit);
}

// x * (RELU6(x + 3) * (1 / 6)).
void hard_swish(Patch& patch, Operator op) {
  using enum OpCode;
  if (!can_decompose(patch, op)) return;
  const Tensor x = op[Role::input];
  const Tensor three = patch.scalar(3);
  const Tensor ramp =
      patch.op(ADD, {x, three}, patch.make(schema::CreateAddOptions, Activation::RELU6, true));
  patch.become(op, MUL, {x, patch.op(MUL, {ramp, patch.scalar(1.0F / 6)})});
}

// max(x, 0) + min(x, 0) * alpha.
void leaky_relu(Patch& patch, Operator op) {
  using enum OpCode;
  if (!can_decompose(patch, op)) return;
  if (op.is(PRELU) && !op[Role::alpha].is_float()) return;
  const Tensor x = op[Role::input];
  const Tensor alpha =
      op.is(PRELU) ? op[Role::alpha] : patch.scalar(op.options<schema::LeakyReluOptions>().alpha());
  patch.replace(op.result(),
                patch.op(ADD, {patch.op(RELU, {x}),
                               patch.op(MUL, {patch.op(MINIMUM, {x, patch.scalar(0)}), alpha})}));
}

void clamp(Patch& patch, Operator op) {
  using enum OpCode;
  const Tensor x = op[Role::input];
  if (!can_decompose(patch, op) && (!is_index_type(x.type()) || x.is_quantized())) return;
  const Tensor raised =
      patch.op(MAXIMUM, {x, patch.scalar(op.is(RELU_N1_TO_1) ? -1 : 0, x.type())});
  patch.replace(op.result(),
                op.is(RELU)
                    ? raised
                    : patch.op(MINIMUM, {raised, patch.scalar(op.is(RELU6) ? 6 : 1, x.type())}));
}

// e / SUM(e) with e = EXP((x - REDUCE_MAX(x)) * beta), along the last axis.
void softmax(Patch& patch, Operator op) {
  using enum OpCode;
  const Tensor x = op[Role::input];
  if (!can_decompose(patch, op) || x.rank() == 0) return;
  const float beta = op.options<schema::SoftmaxOptions>().beta();
  const Tensor last_axis = patch.scalar(-1, TensorType::INT32);
  const Record keep_dims = patch.make(schema::CreateReducerOptions, true);

  Tensor exponent = patch.op(SUB, {x, patch.op(REDUCE_MAX, {x, last_axis}, keep_dims)});
  if (beta != 1) exponent = patch.op(MUL, {exponent, patch.scalar(beta)});
  const Tensor powers = patch.op(EXP, {exponent});
  patch.become(op, DIV, {powers, patch.op(SUM, {powers, last_axis}, keep_dims)});
}

// d - LOG(SUM(EXP(d))) with d = x - REDUCE_MAX(x). The LOG of a SOFTMAX would underflow.
void log_softmax(Patch& patch, Operator op) {
  using enum OpCode;
  const Tensor x = op[Role::input];
  const int64_t last = std::ssize(x.dims()) - 1;
  if (last < 0 || !can_decompose(patch, op)) return;
  const Tensor below = patch.op(SUB, {x, patch.reduce(REDUCE_MAX, x, {last})});
  patch.replace(
      op.result(),
      patch.op(SUB, {below, patch.op(LOG, {patch.reduce(SUM, patch.op(EXP, {below}), {last})})}));
}

// A quantised result is clamped after it is rounded, so both steps share its encoding. That
// does not hold for TANH, and nothing gives the range of its input.
void fused_activation(Patch& patch, Operator op) {
  const auto function = operator_of(op.activation());
  if (!function) return;
  const Record plain = patch.with_option(op, "fused_activation_function", 0);
  if (op.node().results.size() != 1 || (function == OpCode::TANH && !op.result().is_float()))
    return;
  patch.become(op, *function, {patch.op(op.code(), op.operands(), plain, op.result())});
}

}  // namespace shaper::lower
