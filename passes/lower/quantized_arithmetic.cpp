// Quantised operators that a runtime refuses or gets wrong.

#include <cstring>

#include "ir/tensor/quantization.h"
#include "passes/lower/lowering.h"
#include "passes/lower/speller.h"
#include "passes/target/operator_tests.h"
#include "passes/target/table.h"

namespace shaper {
namespace {

template <class Integer>
std::vector<float> real_elements_as(Tensor constant) {
  const Quantization quantization(constant.value());
  const std::span<const float> scales = quantization.scales();
  const std::vector<int64_t> zero_points = quantization.zero_points();
  const Dims dims = *constant.shape();
  const size_t first_inner = scales.size() > 1 ? quantization.axis() + 1 : dims.size();
  const auto run = static_cast<size_t>(product(std::span(dims).subspan(first_inner)).offset());
  const Bytes data = constant.data();
  std::vector<float> reals(static_cast<size_t>(product(dims).offset()));
  for (size_t i = 0; i < reals.size(); ++i) {
    Integer stored = 0;
    std::memcpy(&stored, &data[i * sizeof stored], sizeof stored);
    const size_t channel = i / run % scales.size();
    reals[i] = scales[channel] * static_cast<float>(static_cast<double>(stored) -
                                                    static_cast<double>(zero_points[channel]));
  }
  return reals;
}

std::vector<float> real_elements(Tensor constant) {
  switch (constant.type()) {
    case TensorType::INT8: return real_elements_as<int8_t>(constant);
    case TensorType::UINT8: return real_elements_as<uint8_t>(constant);
    case TensorType::INT16: return real_elements_as<int16_t>(constant);
    case TensorType::INT32: return real_elements_as<int32_t>(constant);
    default: return real_elements_as<int64_t>(constant);
  }
}

bool can_make_real(const Speller& s, Tensor tensor) {
  using enum TensorType;
  const Quantization quantization(tensor.value());
  if (quantization.zero_points().empty()) return false;
  if (!tensor.is_plain_constant())
    return quantization.is_per_tensor() && s.has({OpCode::DEQUANTIZE}, tensor.type());
  const bool has_channels =
      quantization.is_per_axis() && quantization.axis() < when::rank(tensor) &&
      (*tensor.shape())[quantization.axis()] == std::ssize(quantization.scales());
  return (quantization.is_per_tensor() || has_channels) &&
         when::has_type(tensor, {INT8, UINT8, INT16, INT32, INT64});
}

}  // namespace

// With both operands at the result's rank, it does not matter which of them the rank is taken from.
bool lower_scalar_of_higher_rank(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  Speller s(editor, op);
  const Shape result = op.result().shape();
  for (const size_t slot : {size_t{0}, size_t{1}}) {
    const Tensor other = op.operand(slot);
    if (!result || !other.shape() || when::rank(other) == result->size() ||
        element_count(op.operand(1 - slot).shape()) != 1 || !s.can_reshape(other, *result) ||
        !s.is_helped_by({.shapes = {{other, *result}}}))
      continue;
    editor.set_operand(op, slot, s.reshape(other, *result));
    return true;
  }
  return false;
}

// INT8 and UINT8 with zero points 128 apart hold the same numbers.
bool lower_quantize_in_two_steps(Editor& editor, Operator op, const Obstacle& obstacle) {
  using enum TensorType;
  Speller s(editor, op);
  const Tensor result = op.result();
  const Quantization wanted(result.value());
  if (obstacle.kind != Obstacle::Kind::limit || !op[Role::input].is_float() ||
      !when::has_type(result, {INT8, UINT8}) || !wanted.is_per_tensor() ||
      wanted.zero_points().empty())
    return false;
  // No type helps against a limit on every operator, and the two would take turns without end.
  if (std::ranges::count(s.target().table()->limits, obstacle.reason(), &Limit::reason) > 0)
    return false;
  const TensorType other = result.type() == INT8 ? UINT8 : INT8;
  if (!s.has({OpCode::QUANTIZE}, other) || !s.is_helped_by({.result_type = other})) return false;
  const Record encoding =
      s.encoding({wanted.scales()[0]}, {wanted.zero_points()[0] + (other == INT8 ? -128 : 128)});
  const Tensor between =
      editor.add_copy({.name = result.value().name, .extras = encoding, .stored_type = other});
  editor.add(
      {.code = OpCode::QUANTIZE, .operands = {op[Role::input].id()}, .results = {between.id()}});
  editor.set_operand(op, Role::input, between);
  return true;
}

// The result is rounded once, so it is within a step of any kernel that is itself.
bool lower_in_float(Editor& editor, Operator op, const Obstacle& obstacle) {
  Speller s(editor, op);
  const Tensor result = op.result();
  const bool requantizes = result.is_quantized();
  if (obstacle.kind == Obstacle::Kind::rank || s.target().is_delegate() ||
      !data_of(op).is_quantized() || op.node().results.size() != 1 ||
      (requantizes && !(Quantization(result.value()).is_per_tensor() && s.has({OpCode::QUANTIZE}))))
    return false;
  // LiteRT's NEG negates the integers, whatever they stand for.
  if (op.is(OpCode::NEG) && (!same_encoding(data_of(op), result) ||
                             Quantization(result.value()).zero_points() != std::vector<int64_t>{0}))
    return false;
  std::vector<Tensor> operands = op.operands();
  const auto is_stuck = [&](Tensor each) { return each.is_quantized() && !can_make_real(s, each); };
  const Tensor bias = op[Role::bias];
  if (std::ranges::any_of(operands, is_stuck) || (bias && !bias.is_quantized())) return false;

  for (Tensor& operand : operands) {
    if (!operand.is_quantized()) continue;
    operand = operand.is_plain_constant() ? editor.floats(*operand.shape(), real_elements(operand))
                                          : s(OpCode::DEQUANTIZE, {operand});
  }
  const TableType* type = info(op.code()).options;
  const Record options = type != nullptr && type->find("quantized_bias_type") != nullptr
                             ? editor.with_option(op, "quantized_bias_type", 0)
                             : op.node().options;
  if (requantizes) {
    editor.become(op, OpCode::QUANTIZE, {s(op.code(), operands, options)});
  } else {
    editor.become(op, op.code(), operands, options);
  }
  return true;
}

}  // namespace shaper
