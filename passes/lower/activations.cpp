// FLOAT32 activation functions in simpler arithmetic.

#include <numbers>

#include "passes/lower/lowering.h"
#include "passes/lower/speller.h"

namespace shaper {
namespace {

/// Too high a rank is for the lowerings of ranks.
bool can_spell_activation(const Speller& s, Operator op, const Obstacle& obstacle,
                          const std::vector<OpCode>& codes) {
  return obstacle.kind != Obstacle::Kind::rank && op.operand(0).is_float() &&
         op.result().is_float() && s.has(codes);
}

/// x * LOGISTIC(x * p(x * x)), where the coefficients of p start with the highest.
bool spell_gelu(Editor& editor, Operator op, const Obstacle& obstacle,
                std::span<const float> coefficients) {
  using enum OpCode;
  Speller s(editor, op);
  if (!can_spell_activation(s, op, obstacle, {MUL, ADD, LOGISTIC})) return false;
  const Tensor x = op[Role::input];
  const Tensor square = s(MUL, {x, x});
  Tensor sum = s.number(coefficients[0]);
  for (const float coefficient : coefficients.subspan(1))
    sum = s(ADD, {s(MUL, {square, sum}), s.number(coefficient)});
  return s.finish(s(MUL, {x, s(LOGISTIC, {s(MUL, {x, sum})})}));
}

}  // namespace

// (1 + tanh(u)) / 2 is LOGISTIC(2 * u).
bool lower_tanh_gelu(Editor& editor, Operator op, const Obstacle& obstacle) {
  constexpr float slope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return op.options<schema::GeluOptions>().approximate() &&
         spell_gelu(editor, op, obstacle, std::array{0.044715F * slope, slope});
}

// A minimax fit, whose error is at most 3.1e-6 before rounding. The polynomial grows without bound,
// so large inputs need no clamp.
bool lower_erf_gelu(Editor& editor, Operator op, const Obstacle& obstacle) {
  constexpr std::array fit{2.23816544e-06F, -6.1162029e-05F, -0.000249723202F, 0.0729375818F,
                           1.59565627F};
  return !op.options<schema::GeluOptions>().approximate() && spell_gelu(editor, op, obstacle, fit);
}

bool lower_hard_swish(Editor& editor, Operator op, const Obstacle& obstacle) {
  if (!can_spell_activation({editor, op}, op, obstacle, {OpCode::ADD, OpCode::MUL})) return false;
  spell_out_hard_swish(editor, op);
  return true;
}

// max(x, 0) + min(x, 0) * alpha.
bool lower_leaky_relu(Editor& editor, Operator op, const Obstacle& obstacle) {
  using enum OpCode;
  Speller s(editor, op);
  if (!can_spell_activation(s, op, obstacle, {RELU, MINIMUM, MUL, ADD})) return false;
  if (op.is(PRELU) && !op[Role::alpha].is_float()) return false;
  const Tensor x = op[Role::input];
  const Tensor alpha =
      op.is(PRELU) ? op[Role::alpha] : s.number(op.options<schema::LeakyReluOptions>().alpha());
  return s.finish(s(ADD, {s(RELU, {x}), s(MUL, {s(MINIMUM, {x, s.number(0)}), alpha})}));
}

bool lower_clamp(Editor& editor, Operator op, const Obstacle& obstacle) {
  using enum OpCode;
  Speller s(editor, op);
  if (!can_spell_activation(s, op, obstacle, {MAXIMUM, MINIMUM})) return false;
  const Tensor raised = s(MAXIMUM, {op[Role::input], s.number(op.is(RELU_N1_TO_1) ? -1 : 0)});
  return s.finish(op.is(RELU) ? raised : s(MINIMUM, {raised, s.number(op.is(RELU6) ? 6 : 1)}));
}

bool lower_softmax(Editor& editor, Operator op, const Obstacle& obstacle) {
  using enum OpCode;
  if (!can_spell_activation({editor, op}, op, obstacle, {REDUCE_MAX, SUB, MUL, EXP, SUM, DIV}) ||
      op[Role::input].shape().value_or(Dims{}).empty())
    return false;
  spell_out_softmax(editor, op);
  return true;
}

// d - LOG(SUM(EXP(d))) with d = x - REDUCE_MAX(x). The LOG of a SOFTMAX would underflow.
bool lower_log_softmax(Editor& editor, Operator op, const Obstacle& obstacle) {
  using enum OpCode;
  Speller s(editor, op);
  const Tensor x = op[Role::input];
  const int64_t last = std::ssize(x.shape().value_or(Dims{})) - 1;
  if (last < 0 || !can_spell_activation(s, op, obstacle, {REDUCE_MAX, SUB, EXP, SUM, LOG}))
    return false;
  const Tensor below = s(SUB, {x, s.reduce(REDUCE_MAX, x, {last})});
  return s.finish(s(SUB, {below, s(LOG, {s.reduce(SUM, s(EXP, {below}), {last})})}));
}

// A quantised result is clamped after it is rounded, so both steps share its encoding. That
// does not hold for TANH, and nothing gives the range of its input.
bool lower_fused_activation(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  OpCode function = OpCode::RELU;
  switch (op.activation()) {
    case Activation::RELU: break;
    case Activation::RELU6: function = OpCode::RELU6; break;
    case Activation::RELU_N1_TO_1: function = OpCode::RELU_N1_TO_1; break;
    case Activation::TANH: function = OpCode::TANH; break;
    default: return false;
  }
  const Speller s(editor, op);
  const Record plain = editor.with_option(op, "fused_activation_function", 0);
  const bool is_float = op.result().is_float();
  const bool has_function = s.has({function}, op.result().type());
  const bool can_apply =
      function == OpCode::TANH
          ? is_float && has_function
          : has_function || (is_float && s.has({OpCode::MAXIMUM, OpCode::MINIMUM}));
  if (op.node().results.size() != 1 || !can_apply || !s.is_helped_by({.options = plain}))
    return false;
  editor.become(op, function, {editor.add(op.code(), op.operands(), plain, op.result())});
  return true;
}

}  // namespace shaper
