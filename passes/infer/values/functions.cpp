#include "passes/infer/values/functions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "passes/infer/values/evaluate.h"
#include "passes/infer/values/reals.h"

namespace shaper::values {
namespace {

double gelu(double x, bool approximate) {
  if (!approximate) return x * std::erfc(-x / std::numbers::sqrt2) / 2;
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

std::optional<double> function_at(const Node& node, double x) {
  using enum OpCode;
  switch (node.code) {
    case SIN: return std::sin(x);
    case COS: return std::cos(x);
    case EXP: return std::exp(x);
    case LOG: return std::log(x);
    case TANH: return std::tanh(x);
    case RSQRT: return 1 / std::sqrt(x);
    case LOGISTIC: return 1 / (1 + std::exp(-x));
    case ELU: return x < 0 ? std::expm1(x) : x;
    case GELU: return gelu(x, node.options.as<schema::GeluOptions>().approximate());
    case HARD_SWISH: return x * std::clamp(x + 3, 0.0, 6.0) / 6;
    case LEAKY_RELU: return x > 0 ? x : x * node.options.as<schema::LeakyReluOptions>().alpha();
    case RELU_0_TO_1: return std::clamp(x, 0.0, 1.0);
    case RELU_N1_TO_1: return std::clamp(x, -1.0, 1.0);
    case SIGN: return (x > 0 ? 1 : 0) - (x < 0 ? 1 : 0);
    default: return std::nullopt;
  }
}

}  // namespace

Element rounded_unary(const Node& node, Element x) {
  const auto number = real_number(x);
  const auto result = number ? function_at(node, *number) : std::nullopt;
  return result ? real(static_cast<float>(*result)) : unary(node.code, TensorType::FLOAT32, x);
}

Element rounded_binary(OpCode code, Element a, Element b) {
  const auto x = real_number(a);
  const auto y = real_number(b);
  if (!x || !y) return {};
  switch (code) {
    case OpCode::POW: return real(std::pow(*x, *y));
    case OpCode::ATAN2: return real(std::atan2(*x, *y));
    case OpCode::PRELU: return real(*x >= 0 ? *x : *x * *y);
    default: return binary(code, TensorType::FLOAT32, a, b);
  }
}

}  // namespace shaper::values
