// Layers with FLOAT32 data and integer weights, as dynamic-range quantisation leaves them. LiteRT
// rounds their input to 8 bits, so every form here is exact up to a rounding no coarser than that.

#include <cfloat>
#include <cmath>

#include "passes/lower/forms.h"
#include "passes/lower/quantized/derived.h"
#include "passes/lower/quantized/reals.h"
#include "passes/lower/quantized/weights.h"
#include "passes/target/tables/common_limits.h"

namespace shaper::lower {
namespace {

using enum OpCode;
using enum TensorType;

/// As floats, this many weights add about as many bytes as the operators that would keep them
/// small.
constexpr int64_t most_weights_in_floats = 768;
/// Up to this many products in a sum, a step of its INT16 is no coarser than one of the weights.
constexpr int64_t deepest_plain_sum = 256;

bool is_refused_hybrid(const Patch& patch, Operator op) {
  return is_for_runtime(patch) && limits::hybrid()(op) && op.result().is_float() &&
         op.node().results.size() == 1 && op.node().options.scalar("weights_format") == 0;
}

/// The input of a FULLY_CONNECTED as a matrix; that of another layer as it is.
Tensor samples_of(Patch& patch, Operator op) {
  return op.is(FULLY_CONNECTED) ? input_rows(patch, op) : op[Role::input];
}

/// The layer on other operands, without its bias and activation.
Tensor bare_layer(Patch& patch, Operator op, Tensor x, Tensor weights, const Encoding& result) {
  const TableType& type = *info(op.code()).options;
  const Record options = patch.module().storage.edited(type, op.node().options, [&](auto& writer) {
    for (const char* name : {"fused_activation_function", "keep_num_dims", "quantized_bias_type"}) {
      if (const Field* field = type.find(name)) writer.scalar(field->slot, int64_t{0});
    }
    if (const Field* field = type.find("asymmetric_quantize_inputs"); field && !x.is_float())
      writer.scalar(field->slot, int64_t{0});
  });
  Tensors operands = op.operands();
  operands.resize(op.slot(Role::bias));
  operands[op.slot(Role::input)] = x;
  operands[1] = weights;
  if (op.is(FULLY_CONNECTED)) operands.emplace_back();
  if (op.is(CONV_2D)) operands.push_back(zero_sums(patch, x, weights));
  return patch.op(op.code(), operands, options, result);
}

/// Replaces the layer with `sums * factors`, and its bias and activation.
void complete_layer(Patch& patch, Operator op, Tensor sums, Tensor factors) {
  const Tensor bias = op[Role::bias];
  Tensor y =
      patch.op(MUL, {sums, factors},
               patch.make(schema::CreateMulOptions, bias ? Activation::NONE : op.activation()));
  if (bias) {
    y = patch.op(ADD, {y, patch.reshape(bias, {y.dims().back()})},
                 patch.make(schema::CreateAddOptions, op.activation(), true));
  }
  patch.replace(op, {y});
}

Tensor scales_as_floats(Patch& patch, Tensor weights) {
  const auto scales = Quantization(weights.value()).scales();
  return patch.constant(FLOAT32, {std::ssize(scales)},
                        derived_once(patch, weights, "scales", 0, [&] {
                          return patch.module().storage.keep(bytes_of(scales));
                        }));
}

Tensor with_unit_scale(Patch& patch, Tensor weights) {
  return patch.view(weights, weights.dims(), uniform(patch, INT8, 1));
}

/// For each sample, a positive number that divides its elements into [-1, 1]. With `most_in_all`,
/// their magnitudes then also add up to no more than that.
Tensor sample_sizes(Patch& patch, Tensor x, std::optional<float> most_in_all) {
  const Numbers axes = sequence(static_cast<int64_t>(x.rank()) - 1, 1);
  const Tensor magnitudes = patch.op(ABS, {x});
  Tensor size = patch.reduce(REDUCE_MAX, magnitudes, axes);
  if (most_in_all) {
    const Tensor shares = patch.op(MUL, {magnitudes, patch.scalar(1 / *most_in_all)});
    size = patch.op(MAXIMUM, {size, patch.reduce(SUM, shares, axes)});
  }
  return patch.op(MAXIMUM, {size, patch.scalar(FLT_MIN)});
}

}  // namespace

// A depthwise filter has a handful of weights for each channel, and about as many bytes of scales.
void small_weights_in_floats(Patch& patch, Operator op) {
  if (op.is(DEPTHWISE_CONV_2D) ||
      element_count(op.operand(1).shape()).number() <= most_weights_in_floats)
    weights_in_floats(patch, op);
}

void weights_in_floats(Patch& patch, Operator op) {
  if (!is_refused_hybrid(patch, op)) return;
  const Tensor weights = op.operand(1);
  if (weights.is_plain_constant())
    return patch.set_operand(op, 1, QuantizedWeights(patch, op).as_floats());
  require(weights.type() == INT8 && Quantization(weights.value()).zero_points() == Numbers{0},
          "its weights are computed, and are not INT8 with one scale and a zero point of 0");
  patch.set_operand(op, 1, in_reals(patch, weights));
}

void merged_blocks(Patch& patch, Operator op) {
  if (is_refused_hybrid(patch, op) && limits::is_blockwise(op[Role::weights]))
    patch.set_operand(op, Role::weights, QuantizedWeights(patch, op).as_int8());
}

void repeated_scale(Patch& patch, Operator op) {
  if (!is_refused_hybrid(patch, op) || !Quantization(op[Role::filter].value()).is_per_tensor())
    return;
  const Tensor filter = QuantizedWeights(patch, op).as_int8();
  const auto count = static_cast<size_t>(filter.dims()[0].offset());
  const Record scales =
      Quantization::make(patch.module().storage, channel_scales(filter, count), Numbers(count));
  patch.set_operand(op, Role::filter, patch.view(filter, filter.dims(), {INT8, scales}));
}

void conv_image_by_image(Patch& patch, Operator op) {
  if (is_refused_hybrid(patch, op)) image_by_image(patch, op);
}

// x * (scales * integers)'  ->  (x * integers') * scales
void separate_scales(Patch& patch, Operator op) {
  if (!is_refused_hybrid(patch, op) || limits::is_blockwise(op[Role::weights])) return;
  const Tensor weights = QuantizedWeights(patch, op).as_int8();
  if (Quantization(weights.value()).is_per_tensor()) {
    if (weights != op[Role::weights]) patch.set_operand(op, Role::weights, weights);
    return;
  }
  const Tensor sums =
      bare_layer(patch, op, samples_of(patch, op), with_unit_scale(patch, weights), {});
  complete_layer(patch, op, sums, scales_as_floats(patch, weights));
}

// x * w'  ->  (x - middle) * w' + middle * (the sum of each row of w)
//
// A kernel that rounds symmetrically then has all of its steps for the range of the row.
void centred_input(Patch& patch, Operator op) {
  if (!is_refused_hybrid(patch, op) || limits::is_blockwise(op[Role::weights]) ||
      !op.options<schema::FullyConnectedOptions>().asymmetric_quantize_inputs())
    return;
  const Tensor weights = QuantizedWeights(patch, op).as_int8();
  const Tensor x = samples_of(patch, op);
  const Tensor half = patch.op(MUL, {x, patch.scalar(0.5F)});
  const Tensor middle = patch.op(SUB, {patch.reduce(REDUCE_MAX, half, {1}),
                                       patch.reduce(REDUCE_MAX, patch.op(NEG, {half}), {1})});
  const BufferId totals = derived_once(patch, weights, "totals", 0, [&] {
    std::vector<float> sums = row_sums(patch, weights);
    std::ranges::transform(sums, channel_scales(weights, sums.size()), sums.begin(),
                           std::multiplies{});
    return patch.module().storage.keep(bytes_of(sums));
  });
  const Tensor rest =
      patch.op(FULLY_CONNECTED, {patch.op(SUB, {x, middle}), weights, op[Role::bias]});
  const Tensor shift =
      patch.op(MUL, {middle, patch.constant(FLOAT32, {weights.dims()[0]}, totals)});
  patch.replace(op, {patch.op(ADD, {rest, shift},
                              patch.make(schema::CreateAddOptions, op.activation(), true))});
}

// f(x)  ->  DEQUANTIZE(f(QUANTIZE(x / size))) * size, with a size for each sample.
//
// The layer is linear without its bias, and the weights bound its result, so both INT16 scales are
// known here. The weights keep one scale, since CMSIS-NN takes no more in a layer of INT16.
void scaled_activations(Patch& patch, Operator op) {
  // Without INT16 tensors it would be lowered back to floats, and have gained nothing.
  if (!is_refused_hybrid(patch, op) || limits::is_blockwise(op.operand(1)) ||
      !objector(patch).has(DEQUANTIZE, INT16))
    return;
  const Tensor weights = QuantizedWeights(patch, op).as_int8();
  const Tensor x = samples_of(patch, op);
  const int64_t depth = product(part(weights.dims(), 1)).offset();
  double bound = std::max(heaviest_row(patch, weights), 1.0);
  std::optional<float> most_in_all;
  if (op.is(FULLY_CONNECTED) && depth > deepest_plain_sum) {
    most_in_all = std::sqrt(static_cast<float>(depth));
    bound = std::min(bound, -INT8_MIN * double{*most_in_all});
  }
  const Tensor size = sample_sizes(patch, x, most_in_all);
  const Tensor integers =
      patch.op(QUANTIZE, {patch.op(DIV, {x, size})}, {}, uniform(patch, INT16, 1.0F / INT16_MAX));
  const Tensor sums = bare_layer(patch, op, integers, with_unit_scale(patch, weights),
                                 uniform(patch, INT16, static_cast<float>(bound / INT16_MAX)));
  const Tensor scaled =
      patch.op(MUL, {patch.op(DEQUANTIZE, {sums}), scales_as_floats(patch, weights)});
  complete_layer(patch, op, scaled, size);
}

}  // namespace shaper::lower
