#include "passes/rewrite/fusions/fusion.h"

#include <algorithm>
#include <cmath>

namespace shaper::rewrite::fusion {

[[gnu::flatten]] bool reads_result_of(Operator op, OpCode code) {
  const Graph& graph = op.module()[op.ref().graph];
  for (const ValueId operand : graph[op.ref().node].operands) {
    const NodeId producer = operand ? graph[operand].producer : NodeId{};
    if (producer && graph[producer].code == code) return true;
  }
  return false;
}

[[gnu::flatten]] std::optional<WithConstant> with_constant(Operator op) {
  const Tensor left = op[Role::left];
  const Tensor right = op[Role::right];
  if (!left.is_float() || !right.is_float() || !op.result().is_float()) return std::nullopt;
  if (right.is_plain_constant()) return WithConstant{.input = left, .constant = right};
  if (left.is_plain_constant()) return WithConstant{.input = right, .constant = left};
  return std::nullopt;
}

bool is_per_channel(const WithConstant& step) {
  const Shape& constant = step.constant.value().fact.shape;
  const Shape& input = step.input.value().fact.shape;
  if (!constant) return false;
  if (constant->empty()) return true;
  if (!input || input->size() < constant->size()) return false;
  const Dim count = product(*constant);
  return count == 1 || (count != 0 && count == constant->back() && count == input->back());
}

std::optional<WithConstant> channel_step(Operator op, OpCode code) {
  const auto step = op.is(code) ? with_constant(op) : std::nullopt;
  return step && is_per_channel(*step) ? step : std::nullopt;
}

std::optional<Affine> batch_norm_ending_in(Operator last) {
  if (!reads_result_of(last, OpCode::MUL)) return std::nullopt;
  const Tensor left = last[Role::left];
  const Operator mul =
      (left.made_by() == OpCode::MUL ? left : last[Role::right]).sole_producer(OpCode::MUL);
  const auto scale = channel_step(mul, OpCode::MUL);
  if (!scale || mul.activation() != Activation::NONE) return std::nullopt;
  const auto shift = channel_step(last, OpCode::ADD);
  if (!shift) return std::nullopt;
  return Affine{.input = scale->input, .scale = scale->constant, .shift = shift->constant};
}

std::optional<float> shifted_bias(float bias, float shift) {
  constexpr double float_rounding = 0x1p-24;
  const float sum = bias + shift;
  const double error = std::abs(double{bias} + double{shift} - double{sum});
  const double allowed = largest_folded_shift * float_rounding * std::max(1.0F, std::abs(shift));
  return error <= allowed ? std::optional(sum) : std::nullopt;
}

std::optional<std::vector<float>> bias_elements(Tensor bias, size_t count) {
  if (!bias) return std::vector<float>(count);
  return element_count(bias.shape()) == static_cast<int64_t>(count) ? bias.floats() : std::nullopt;
}

bool are_plain_weights(Tensor weights) {
  return weights.is_float() && weights.is_plain_constant() && element_count(weights.shape()) != 0;
}

bool all_finite(const std::vector<float>& elements) {
  return std::ranges::all_of(elements, [](float x) { return std::isfinite(x); });
}

bool is_clamp(Activation activation) {
  using enum Activation;
  return activation == NONE || activation == RELU || activation == RELU6 ||
         activation == RELU_N1_TO_1;
}

// CONCATENATION and L2_NORMALIZATION have the option but refuse it, and in the recurrent operators
// it means something else.
bool applies_clamp(Operator op) {
  using enum OpCode;
  if (op.node().results.size() != 1) return false;
  const Tensor result = op.result();
  const auto is_quantized = [&](TensorType type) {
    return result.type() == type && result.is_quantized();
  };
  const bool is_8_bit = is_quantized(TensorType::INT8) || is_quantized(TensorType::UINT8);
  switch (op.code()) {
    case CONV_2D:
    case DEPTHWISE_CONV_2D:
    case FULLY_CONNECTED: return result.is_float() || is_8_bit || is_quantized(TensorType::INT16);
    case ADD:
    case SUB:
    case MUL:
    case AVERAGE_POOL_2D:
    case MAX_POOL_2D: return result.is_float() || is_8_bit;
    case DIV:
    case L2_POOL_2D:
    case CONV_3D:
    case INSTANCE_NORM: return result.is_float();
    case TRANSPOSE_CONV: return result.is_float() && op[Role::filter].is_float();
    default: return false;
  }
}

Record with_activation(Patch& patch, Operator op, Activation activation) {
  return patch.with_option(op, "fused_activation_function", static_cast<int64_t>(activation));
}

}  // namespace shaper::rewrite::fusion
