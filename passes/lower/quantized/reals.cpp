#include "passes/lower/quantized/reals.h"

#include "ir/tensor/quantization.h"
#include "passes/edit/result_folding.h"
#include "passes/evaluate/kernels.h"
#include "passes/lower/quantized/derived.h"
#include "passes/target/tables/common_limits.h"

namespace shaper::lower {

Tensor in_reals(Patch& patch, Tensor tensor) {
  if (!tensor.is_quantized()) return tensor;
  if (!tensor.is_plain_constant()) {
    require(Quantization(tensor.value()).is_per_tensor());
    return patch.op(OpCode::DEQUANTIZE, {tensor});
  }
  return patch.constant(
      TensorType::FLOAT32, tensor.dims(), derived_once(patch, tensor, "reals", 0, [&] {
        const auto data = dequantized_data(patch, tensor);
        require(data.has_value(), kernels::can_dequantize(tensor)
                                      ? over_budget
                                      : "its quantisation is of no kind that can be decoded");
        return *data;
      }));
}

Tensor operand_in_reals(Patch& patch, Operator op, Tensor operand) {
  using enum OpCode;
  const bool is_layer =
      op.is(FULLY_CONNECTED) || op.is(CONV_2D) || op.is(DEPTHWISE_CONV_2D) || op.is(TRANSPOSE_CONV);
  if (!is_layer || !operand || operand != op[Role::bias] || !operand.is_plain_constant() ||
      !when::has_type(operand, {TensorType::INT32, TensorType::INT64}))
    return in_reals(patch, operand);
  require(Quantization(op[Role::input].value()).is_per_tensor() &&
          !Quantization(op.operand(1).value()).scales().empty());
  const Record products = product_scales(patch, op[Role::input], op.operand(1));
  return in_reals(
      patch, patch.view(operand, {element_count(operand.shape())}, {operand.type(), products}));
}

Encoding uniform(Patch& patch, TensorType type, float scale, int64_t zero_point) {
  return {type, Quantization::make(patch.module().storage, {scale}, {zero_point})};
}

Record product_scales(Patch& patch, Tensor x, Tensor weights) {
  const auto stated = Quantization(weights.value()).scales();
  std::vector<float> scales(stated.begin(), stated.end());
  for (float& scale : scales) scale *= Quantization(x.value()).scales()[0];
  return Quantization::make(patch.module().storage, scales, Numbers(scales.size()));
}

bool ignores_encodings(Operator op) {
  using enum OpCode;
  if (op.is(NEG)) return limits::symmetric_negation().is_hit(op);
  return (op.is(MAXIMUM) || op.is(MINIMUM) || op.is(SELECT) || op.is(SELECT_V2) || op.is(PAD) ||
          op.is(PADV2) || op.is(RESIZE_BILINEAR) || op.is(AVERAGE_POOL_2D) || op.is(MAX_POOL_2D)) &&
         limits::rescales()(op);
}

Record float_options(Patch& patch, Operator op) {
  return op.node().options.scalar("quantized_bias_type") != 0
             ? patch.with_option(op, "quantized_bias_type", 0)
             : op.node().options;
}

}  // namespace shaper::lower
