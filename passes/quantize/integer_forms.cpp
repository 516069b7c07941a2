#include "passes/quantize/integer_forms.h"

#include <cmath>

namespace shaper::quantize {

IntegerForm integer_form_of(Operator op) {
  using enum OpCode;
  // clang-format off
  switch (op.code()) {
    case CONV_2D: case DEPTHWISE_CONV_2D: case FULLY_CONNECTED: case TRANSPOSE_CONV:
      return IntegerForm::layer;
    case ABS: case ADD: case BATCH_MATMUL: case ELU: case EXP: case GELU: case HARD_SWISH:
    case LEAKY_RELU: case MEAN: case MUL: case PRELU: case RELU: case RELU_0_TO_1:
    case RELU_N1_TO_1: case RSQRT: case SQUARED_DIFFERENCE: case SUB: case SUM:
      return IntegerForm::rescales;
    case L2_NORMALIZATION: case LOG_SOFTMAX: case LOGISTIC: case SOFTMAX: case TANH:
      return IntegerForm::bounded;
    case MAX_POOL_2D: case MAXIMUM: case MINIMUM: case REDUCE_MAX: case REDUCE_MIN: case RELU6:
      return IntegerForm::selects;
    case AVERAGE_POOL_2D: case RESIZE_BILINEAR:
      return IntegerForm::averages;
    case ARG_MAX: case ARG_MIN: case SHAPE:
      return IntegerForm::inspects;
    // Their kernels take no notice of a zero point, or of a scale.
    case FILL: case ONE_HOT: case SPARSE_TO_DENSE:
      return IntegerForm::none;
    default:
      return op.has(Trait::moves) && !op.has(Trait::stablehlo) && op.result().is_float()
                 ? IntegerForm::selects : IntegerForm::none;
  }
  // clang-format on
}

Grid Grid::covering(RealRange range, TensorType type, float least_scale) {
  const float low = std::min(range.min, 0.0F);
  const float high = std::max(range.max, 0.0F);
  const bool is_wide = type == TensorType::INT16;
  float scale = is_wide ? std::max(-low, high) / INT16_MAX : (high - low) / UINT8_MAX;
  scale = std::max(scale, least_scale);
  // Any scale holds a tensor of zeros, but kernels limit the ratios between scales.
  if (scale < 0x1p-60F) scale = is_wide ? 0x1p-15F : 0x1p-8F;
  return {type, scale, is_wide ? 0 : INT8_MIN + std::lround(-low / scale)};
}

Grid Grid::set_by(Operator op, TensorType type) {
  const bool is_wide = type == TensorType::INT16;
  if (op.is(OpCode::LOG_SOFTMAX))
    return {type, is_wide ? 0x1p-11F : 0x1p-4F, is_wide ? 0 : INT8_MAX};
  if (is_wide) return {type, 0x1p-15F, 0};
  const bool is_signed = op.is(OpCode::TANH) || op.is(OpCode::L2_NORMALIZATION);
  return is_signed ? Grid{type, 0x1p-7F, 0} : Grid{type, 0x1p-8F, INT8_MIN};
}

std::optional<Grid> Grid::of(Tensor tensor) {
  const Quantization quantization(tensor.value());
  if (!quantization.has_one_scale_and_zero()) return std::nullopt;
  return Grid{tensor.type(), quantization.scales()[0], quantization.zero_points()[0]};
}

RealRange Grid::range() const {
  const Range integers = *integer_range(type);
  return {scale * static_cast<float>(integers.min - zero_point),
          scale * static_cast<float>(integers.max - zero_point)};
}

}  // namespace shaper::quantize
