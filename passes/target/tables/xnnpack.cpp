// What XNNPACK takes when LiteRT applies it by default. The reference kernels get the rest.

#include <cmath>

#include "ir/tensor/quantization.h"
#include "passes/target/tables/common_limits.h"

namespace shaper {
namespace xnnpack {
namespace {

using enum OpCode;
using enum TensorType;

constexpr size_t highest_rank = 6;
constexpr std::string_view attention = "odml.scaled_dot_product_attention";

bool is_byte(Tensor tensor) { return tensor.type() == INT8 || tensor.type() == UINT8; }

/// It unpacks FLOAT16, INT8 and sparse constants by itself, once.
bool is_static_data(Operator op, Tensor tensor) {
  if (is_constant(op.module(), tensor.value())) return true;
  const Operator maker = tensor.producer();
  if (maker.is(DENSIFY)) return true;
  const Tensor stored = maker.operand(0);
  return maker.is(DEQUANTIZE) && when::has_type(stored, {FLOAT16, INT8}) &&
         is_static_data(op, stored);
}

bool unpacks_constant(Operator op) { return is_static_data(op, op.result()); }

bool has_computed_weights(Operator op) {
  const auto is_computed = [&](Tensor each) { return each && !is_static_data(op, each); };
  return is_computed(op.operand(1)) || is_computed(op[Role::bias]);
}

bool has_half_bias_for_floats(Operator op) {
  const auto is_half = [](Tensor each) {
    return each.producer(DEQUANTIZE).operand(0).type() == FLOAT16;
  };
  return op.operand(1).is_float() && !is_half(op.operand(1)) && is_half(op[Role::bias]);
}

bool lacks_single_scale(Operator op) {
  const auto lacks = [](Tensor each) {
    return is_byte(each) && !Quantization(each.value()).is_per_tensor();
  };
  return !unpacks_constant(op) && (lacks(data_of(op)) || lacks(op.result()));
}

bool has_empty_tensor(Operator op) {
  return is_statically_empty(op.result()) || is_statically_empty(data_of(op));
}

bool has_weights_with_zero_point(Operator op) {
  const auto zero_points = Quantization(op.operand(1).value()).zero_points();
  return data_of(op).type() == INT8 && !zero_points.empty() && zero_points[0] != 0;
}

float scale_of(Tensor tensor) {
  const auto scales = Quantization(tensor.value()).scales();
  return scales.empty() ? 1 : scales[0];
}

bool is_outside(float ratio, float least, float most) { return !(least <= ratio && ratio < most); }

bool has_distant_scales(Operator op) {
  constexpr float most = 256;
  if (!is_byte(op.result()) || !is_byte(op.operand(0))) return false;
  const float result = scale_of(op.result());
  const float first = scale_of(op.operand(0)) / result;
  if (op.is(MUL)) return is_outside(first * scale_of(op.operand(1)), 1.0F / 65536, most);
  if (op.is(ADD) || op.is(SUB)) {
    return is_outside(first, 1.0F / 1024, most) ||
           is_outside(scale_of(op.operand(1)) / result, 1.0F / 1024, most);
  }
  const auto is_unfit = [](float ratio) { return ratio < 1 / most || ratio > most / 2; };
  return is_unfit(first) ||
         (op.is(LEAKY_RELU) &&
          is_unfit(std::abs(first * op.options<schema::LeakyReluOptions>().alpha())));
}

bool has_no_slope(Operator op) {
  return !std::isnormal(op.options<schema::LeakyReluOptions>().alpha());
}

bool skips_pixels(Operator op) {
  const auto& pool = op.options<schema::Pool2DOptions>();
  return pool.stride_h() > pool.filter_height() || pool.stride_w() > pool.filter_width();
}

bool leaves_gaps(Operator op) {
  const auto& options = op.options<schema::TransposeConvOptions>();
  return options.padding() == schema::Padding::SAME &&
         (limits::size_of(op[Role::filter], 1).number() < options.stride_h() ||
          limits::size_of(op[Role::filter], 2).number() < options.stride_w());
}

bool has_rows_of_partial_bytes(Operator op) {
  const Tensor weights = op[Role::weights];
  const int64_t per_byte = weights.type() == INT4 ? 2 : 4;
  return when::has_type(weights, {INT4, INT2}) &&
         floor_mod(limits::size_of(weights, 1), per_byte) != 0;
}

bool has_unusual_target(Operator op) {
  const Tensor target = op[Role::target];
  const auto sizes = target.numbers();
  return sizes && (target.rank() != 1 || sizes->empty() || *sizes == std::vector<int64_t>{-1});
}

bool holds_other_type(Operator op) {
  const Tensor held = op.result() ? op.result() : op.operand(1);
  return !when::has_type(held, {FLOAT32, FLOAT16, INT8, UINT8});
}

bool has_steps(Operator op) {
  const auto strides = op[Role::strides].numbers();
  return strides && std::ranges::count(*strides, 1) != std::ssize(*strides);
}

bool changes_rank(Operator op) {
  const auto& masks = op.options<schema::StridedSliceOptions>();
  return (masks.ellipsis_mask() | masks.new_axis_mask() | masks.shrink_axis_mask()) != 0 ||
         limits::size_of(op[Role::begin], 0) != static_cast<int64_t>(op[Role::input].rank());
}

bool is_other_composite(Operator op) {
  return text_of(op.options<schema::StableHLOCompositeOptions>().name()) != attention;
}

bool joins_2_to_5(Operator op) { return Range{2, 5}.contains(std::ssize(op.node().operands)); }
bool splits_into_2_to_4(Operator op) { return Range{2, 4}.contains(std::ssize(op.node().results)); }

std::vector<Kernels> kernels() {
  using when::operator&&;
  const when::Types floats{FLOAT32, FLOAT16};
  const when::Types all{FLOAT32, FLOAT16, INT8, UINT8};
  const Limit constants = limits::constant_parameters();
  const Limit int32s = limits::int32_parameters();
  const Limit clamps = limits::clamp_only();
  const Limit weights{has_computed_weights, "needs constant weights"};
  const Limit half_bias{has_half_bias_for_floats, "takes no FLOAT16 bias for FLOAT32 weights"};
  const Limit one_type = limits::one_type();
  const Limit symmetric{has_weights_with_zero_point, "needs a zero point of 0 on the right"};
  const Limit scales{has_distant_scales, "takes no scales that lie so far apart"};
  const Limit packed{when::operand(1, {INT4, INT2, INT16}), "takes no weights of this width"};
  const Limit pool{skips_pixels, "takes no stride above the size of the window"};
  // clang-format off
  return {
      {{ABS, CEIL, COS, DIV, EXP, FLOOR, GELU, HARD_SWISH, LOG, MAXIMUM, MINIMUM, NEG, RELU, RELU6,
        RELU_N1_TO_1, ROUND, RSQRT, SIN, SQRT, SQUARE, SQUARED_DIFFERENCE},
       floats, highest_rank, {clamps}},
      {{ELU}, {FLOAT32, FLOAT16, INT8}, highest_rank},
      {{LOGISTIC, TANH}, all, highest_rank},
      {{DEPTH_TO_SPACE, SPACE_TO_DEPTH}, all, highest_rank,
       {{[](Operator op) { return op.node().options.scalar("block_size") == 1; }, "takes no block size of 1"}}},
      {{ADD, SUB, MUL}, all, highest_rank, {clamps, scales}},
      {{LEAKY_RELU}, all, highest_rank, {{has_no_slope, "needs a slope other than 0"}, scales}},
      {{PRELU}, floats, highest_rank, {{has_computed_weights, "needs constant slopes"}}},
      {{SOFTMAX}, floats, highest_rank, {limits::unit_beta()}},
      {{QUANTIZE}, all, highest_rank,
       {{when::unless(when::result({INT8, UINT8})), "quantises only to 8 bits"},
        {when::input({INT8, UINT8}) && one_type.is_hit, "does not turn INT8 and UINT8 into each other"},
        scales}},
      {{DEQUANTIZE}, {}, highest_rank,
       {{when::unless(when::either(when::input({INT8, UINT8}), unpacks_constant)),
         "dequantises only 8 bits, and FLOAT16 constants"}}},
      {{DENSIFY}},

      {{CONV_2D}, all, highest_rank,
       {weights, limits::needs_bias(), clamps, half_bias, packed, symmetric}},
      {{DEPTHWISE_CONV_2D}, all, highest_rank,
       {weights, limits::needs_bias(), clamps, half_bias, packed,
        {limits::hybrid(), "takes no quantised weights for floats"}}},
      {{TRANSPOSE_CONV}, all, highest_rank,
       {weights, constants, clamps, {leaves_gaps, "takes no stride above the size of the filter with SAME padding"}}},
      {{FULLY_CONNECTED}, all, highest_rank,
       {weights, clamps, half_bias, one_type, symmetric, limits::plain_weights_format(),
        {has_rows_of_partial_bytes, "needs rows of whole bytes"},
        {[](Operator op) { return op.node().version == 8; }, "takes no sparse weights"}}},
      {{BATCH_MATMUL}, {FLOAT32, FLOAT16, INT8}, highest_rank, {one_type, symmetric, packed}},
      {{AVERAGE_POOL_2D}, floats, highest_rank, {pool, clamps}},
      {{MAX_POOL_2D}, {FLOAT32, INT8, UINT8}, highest_rank, {pool, clamps}},
      {{RESIZE_BILINEAR}, {FLOAT32, INT8, UINT8}, highest_rank, {constants}},
      {{MEAN, SUM, REDUCE_MAX, REDUCE_MIN}, all, highest_rank,
       {constants, int32s,
        {[](Operator op) { return is_statically_empty(op[Role::axes]) || op[Role::input].rank() == 0; },
         "needs an axis to reduce"}}},

      {{RESHAPE}, all, highest_rank,
       {constants, int32s, {limits::rescales(), "needs one scale for input and result"},
        {has_unusual_target, "needs a list of sizes that is neither empty nor a lone -1"}}},
      {{TRANSPOSE}, all, highest_rank, {constants}},
      {{PAD}, all, highest_rank, {constants, int32s}},
      {{SLICE}, all, highest_rank, {constants}},
      {{STRIDED_SLICE}, all, highest_rank,
       {constants, int32s, {has_steps, "takes only strides of 1"},
        {changes_rank, "needs a range for each axis, and neither adds nor drops one"}}},
      {{CONCATENATION}, all, highest_rank,
       {{when::unless(joins_2_to_5), "joins 2 to 5 tensors"},
        {limits::rescales() && when::input({UINT8}), "does not rescale UINT8"}}},
      {{SPLIT}, all, highest_rank,
       {constants, {when::unless(splits_into_2_to_4), "splits into 2 to 4 tensors"}}},

      {{VAR_HANDLE}},
      {{READ_VARIABLE, ASSIGN_VARIABLE}, {}, highest_rank, {{holds_other_type, "keeps only floats and quantised bytes"}}},
      {{STABLEHLO_COMPOSITE}, {}, max_rank, {{is_other_composite, "takes no composite but attention"}}},
      {.codes = {CUSTOM}, .types = {FLOAT32},
       .custom_names = {"Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D",
                        attention}},
  };
  // clang-format on
}

}  // namespace
}  // namespace xnnpack

const TargetTable& xnnpack_table() {
  static const TargetTable table{
      .name = "XNNPACK",
      .summary =
          "The delegate that LiteRT 2.4.1 applies by default. It is no target of its own: the "
          "report of `--target litert` lists what it leaves to the reference kernels, and `-O2` "
          "looks for [faster forms](optimizing.md#faster-forms) of that.",
      .kernels = xnnpack::kernels(),
      .limits = {{xnnpack::lacks_single_scale, "needs one scale for each tensor of 8 bits"},
                 {xnnpack::has_empty_tensor, "takes no empty tensor"}}};
  return table;
}

}  // namespace shaper
