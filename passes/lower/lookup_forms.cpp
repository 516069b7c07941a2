// EMBEDDING_LOOKUP as GATHER, and the scaling of what that picks from a quantised table.

#include "ir/tensor/quantization.h"
#include "passes/evaluate/kernels.h"
#include "passes/lower/forms.h"
#include "passes/lower/quantized/reals.h"
#include "passes/lower/quantized/weights.h"
#include "passes/target/tables/common_limits.h"

namespace shaper::lower {
namespace {

using enum OpCode;
using enum TensorType;

/// LiteRT multiplies such a table by its scales, and ignores zero points.
bool is_symmetric_table(Operator op) {
  const Quantization quantization(op[Role::table].value());
  return op.result().is_float() && op[Role::table].is_plain_constant() &&
         op[Role::table].type() != UINT8 &&
         (quantization.is_per_tensor() ||
          (quantization.is_per_axis() && quantization.axis() == 0)) &&
         limits::is_symmetric(op[Role::table]);
}

}  // namespace

void lookup_as_gather(Patch& patch, Operator op) {
  const Tensor table = op[Role::table];
  const Tensor ids = op[Role::ids];
  if (same_encoding(table, op.result())) return patch.replace(op, {patch.gather(table, 0, ids)});
  if (!is_symmetric_table(op) || table.type() != INT8) return;
  const Quantization quantization(table.value());
  if (quantization.is_per_tensor())
    return patch.replace(op,
                         {patch.op(DEQUANTIZE, {patch.gather(table, 0, ids)}, {}, op.result())});
  const Dims dims = table.dims();
  if (dims[0] != std::ssize(quantization.scales())) return;
  const Tensor integers = patch.view(table, dims, table.type());
  const Tensor scales =
      patch.floats(Dims{dims[0]} + Dims(dims.size() - 1, 1), quantization.scales());
  patch.replace(op, {patch.op(MUL, {patch.cast(patch.gather(integers, 0, ids), FLOAT32),
                                    patch.gather(scales, 0, ids)})});
}

// The integers and the scales of the blocks are picked apart, and only then multiplied.
void lookup_by_blocks(Patch& patch, Operator op) {
  const Tensor table = op[Role::table];
  const Quantization quantization(table.value());
  const Tensor scales = patch.tensor(quantization.tensor("scales"));
  const int64_t block = quantization.details().scalar("block_size", 0);
  if (!limits::is_blockwise(table) || quantization.tensor("zero_points") || block <= 0 ||
      table.type() != INT4 || table.rank() != 2 || !op.result().is_float() ||
      !objector(patch).runtime().has(GATHER, INT4))
    return;
  const int64_t width = require_number(table.dims()[1]);
  require(width % block == 0 && element_count(scales.shape()) == table.dims()[0] * (width / block));
  const auto picked = [&](Tensor constant, const Encoding& plain, int64_t length) {
    return patch.gather(patch.view(constant, {table.dims()[0], length}, plain), 0, op[Role::ids]);
  };
  const Encoding whole_numbers = uniform(patch, INT4, 1);
  const Tensor integers = patch.op(DEQUANTIZE, {picked(table, whole_numbers, width)});
  const Tensor factors = patch.cast(picked(scales, scales.type(), width / block), FLOAT32);
  const Tensor product =
      patch.op(MUL, {patch.reshape_by(integers, Numbers{-1, width / block, 1, block}),
                     patch.reshape_by(factors, Numbers{-1, width / block, 1, 1})});
  patch.replace(op.result(), patch.reshape_by(product, Numbers{-1, width}));
}

void lookup_in_floats(Patch& patch, Operator op) {
  const Tensor table = op[Role::table];
  if (objector(patch).is_delegate() || !is_symmetric_table(op) || !kernels::can_dequantize(table))
    return;
  patch.replace(op,
                {patch.gather(patch.op(DEQUANTIZE, {table}, {}, op.result()), 0, op[Role::ids])});
}

// The table stays in bytes. A target that moves only unsigned ones reads 256 too much in place of a
// negative number.
void lookup_in_bytes(Patch& patch, Operator op) {
  const Tensor table = op[Role::table];
  const bool is_signed = objector(patch).has(GATHER, INT8);
  if (!is_for_runtime(patch) || !op.result().is_float() || op[Role::ids].rank() != 1 ||
      (is_signed && table.type() == INT8 && !limits::is_blockwise(table)))
    return;
  const QuantizedWeights weights(patch, op);
  const Dim rows = table.dims()[0];
  const std::vector<float> scales =
      weights.block_scales().empty()
          ? channel_scales(table, Quantization(table.value()).scales().size())
          : weights.block_scales();
  const int64_t blocks = std::max<int64_t>(std::ssize(scales) / rows.offset(), 1);
  const Dims dims{rows, blocks, product(part(table.dims(), 1)).offset() / blocks};
  const Tensor bytes =
      patch.view(weights.unpacked(), dims, uniform(patch, is_signed ? INT8 : UINT8, 1));
  Tensor picked = patch.op(DEQUANTIZE, {patch.gather(bytes, 0, op[Role::ids])});
  if (!is_signed) {
    const Tensor sign = patch.op(FLOOR, {patch.op(MUL, {picked, patch.scalar(1.0F / 128)})});
    picked = patch.op(SUB, {picked, patch.op(MUL, {sign, patch.scalar(256)})});
  }
  const Tensor factors =
      scales.size() == 1 ? patch.scalar(scales[0])
                         : patch.gather(patch.floats({rows, blocks, 1}, scales), 0, op[Role::ids]);
  patch.replace(op, {patch.op(MUL, {picked, factors})});
}

}  // namespace shaper::lower
