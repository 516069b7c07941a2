#include "passes/target/versions.h"

#include <algorithm>
#include <array>
#include <functional>

#include "ir/tensor/quantization.h"
#include "passes/target/operator_tests.h"

namespace shaper {
namespace {

using enum OpCode;
using enum TensorType;
using namespace when;

size_t scale_count(Tensor tensor) { return Quantization(tensor.value()).scales().size(); }
Test per_axis(size_t slot) {
  return [slot](Operator op) { return scale_count(op.operand(slot)) > 1; };
}

bool has_per_axis_result(Operator op) { return scale_count(op.result()) > 1; }
bool is_unquantized(Operator op) { return !op.operand(0).is_quantized(); }
bool has_two_operands(Operator op) { return op.node().operands.size() == 2; }
bool has_bias(Operator op) { return static_cast<bool>(op[Role::bias]); }
bool has_sparse_weights(Operator op) { return op[Role::weights].value().traits.sparse; }
bool has_rank_3(Operator op) { return op[Role::input].rank() == 3; }
bool has_rank_5(Operator op) { return op.result().rank() == 5; }
bool has_int16_indices(Operator op) { return has_type(op.result(1), {INT16}); }
bool reads_no_booleans(Operator op) { return op[Role::input].type() != BOOL; }

bool broadcasts_above_rank_4(Operator op) {
  return op.result().rank() > 4 && !same_shape(op[Role::left], op[Role::right]);
}

bool is_grouped(Operator op) {
  const Shape input = op[Role::input].shape();
  const Shape filter = op[Role::filter].shape();
  if (op[Role::input].rank() != 4 || op[Role::filter].rank() != 4) return false;
  return input->back().is_number() && input->back() != filter->back();
}

/// Whether a quantised product must be scaled up to give the result.
bool scales_up(Operator op) {
  const auto scale = [](Tensor tensor) {
    const auto scales = Quantization(tensor.value()).scales();
    return scales.empty() ? 0 : scales.front();
  };
  return scale(op.result()) > 0 &&
         scale(op[Role::left]) * scale(op[Role::right]) / scale(op.result()) >= 1;
}

struct Feature {
  int32_t version;
  Test is_used;
};

/// The first feature that an operator uses decides. That is not always its highest.
using Features = std::vector<Feature>;

struct Row {
  std::vector<OpCode> codes;
  Features features;
};

std::vector<Row> rows() {
  const Test int8 = input({INT8});
  const Test int16 = input({INT16});
  const Test plain_int16 = int16 && Test(is_unquantized);
  const Test any_int8 = input({INT8, UINT8});
  const Test float16 = input({FLOAT16});
  const Types float8_types{FLOAT8_E4M3FN, FLOAT8_E5M2};
  const Test float8 = input(float8_types);
  const Test hybrid = input({FLOAT32}) && weights(INT8);
  const Test wide_bias = option("quantized_bias_type");
  const Test asymmetric = option("asymmetric_quantize_inputs");
  const Test hybrid_gates = input({FLOAT32}) && operand(Role::input_to_forget, {INT8});
  const Test hybrid_both_ways = input({FLOAT32}) && operand(Role::fw_input_to_forget, {INT8});
  // clang-format off
  return {
      {{CONV_2D},
       {{8, int16 && wide_bias}, {6, is_grouped}, {4, int16}, {7, int8 && weights(INT4)}, {3, int8},
        {5, hybrid && per_axis(1)}, {2, hybrid}}},
      {{DEPTHWISE_CONV_2D},
       {{5, int16}, {6, hybrid && per_axis(1)}, {4, hybrid}, {7, int8 && weights(INT4)}, {3, int8},
        {2, option("dilation_w_factor")}, {2, option("dilation_h_factor")}}},
      {{TRANSPOSE_CONV},
       {{5, operand(Role::input, {INT16}) && wide_bias}, {4, option("fused_activation_function")},
        {3, has_bias}, {2, weights(INT8)}}},
      {{FULLY_CONNECTED},
       {{14, weights(INT2)}, {13, int16 && weights(INT4)}, {12, input({FLOAT32}) && per_axis(1)},
        {11, int16 && wide_bias}, {8, has_sparse_weights}, {7, int16}, {6, has_two_operands},
        {5, option("keep_num_dims")}, {10, weights(INT4)}, {4, int8},
        {9, hybrid && asymmetric}, {3, hybrid},
        {2, option("weights_format")}}},
      {{BATCH_MATMUL},
       {{3, int16}, {2, int8}, {4, hybrid && asymmetric}}},
      {{EMBEDDING_LOOKUP}, {{5, weights(INT2)}, {4, weights(INT4)}, {4, per_axis(1)}}},

      {{SVDF}, {{3, int8}, {4, hybrid && asymmetric}, {2, hybrid}}},
      {{RNN, UNIDIRECTIONAL_SEQUENCE_RNN, BIDIRECTIONAL_SEQUENCE_RNN},
       {{3, hybrid && asymmetric}, {2, hybrid}}},
      // The converter also defines a version 5 of these two, which the runtime does not register.
      {{LSTM},
       {{2, option("kernel_type")}, {4, hybrid_gates && asymmetric}, {3, hybrid_gates}}},
      {{UNIDIRECTIONAL_SEQUENCE_LSTM},
       {{4, option("diagonal_recurrent_tensors")},
        {3, hybrid_gates && asymmetric}, {2, hybrid_gates}}},
      {{BIDIRECTIONAL_SEQUENCE_LSTM}, {{3, hybrid_both_ways && asymmetric}, {2, hybrid_both_ways}}},

      {{ADD},
       {{6, float16}, {5, plain_int16}, {4, input({INT64})},
        {3, int16 && option("pot_scale_int16")}, {2, int8}}},
      {{SUB},
       {{5, int16 && option("pot_scale_int16")}, {4, input({INT64})}, {3, broadcasts_above_rank_4},
        {2, int8}}},
      {{MUL},
       {{8, float16}, {7, plain_int16}, {7, input({UINT32})}, {6, input({COMPLEX64})},
        {5, input({INT64})}, {4, int16}, {3, scales_up}, {2, int8}}},
      {{DIV}, {{2, broadcasts_above_rank_4}}},
      {{MAXIMUM, MINIMUM}, {{4, int16}, {3, broadcasts_above_rank_4}, {2, int8}}},
      {{FLOOR_DIV}, {{3, input({INT8, INT16})}, {2, input({FLOAT32})}}},
      {{EQUAL}, {{5, int16}, {3, input({STRING})}, {2, int8}}},
      {{NOT_EQUAL}, {{4, int16}, {3, input({STRING})}, {2, int8}}},

      {{AVERAGE_POOL_2D, MAX_POOL_2D, TANH, LOGISTIC, MEAN, MIRROR_PAD, REDUCE_MAX, REDUCE_MIN,
        RELU6, RSQRT, LESS, GREATER_EQUAL},
       {{3, int16}, {2, int8}}},
      {{SUM, LOG_SOFTMAX, SQUARED_DIFFERENCE, GREATER, LESS_EQUAL, SPACE_TO_DEPTH, DEPTH_TO_SPACE,
        L2_NORMALIZATION},
       {{2, int8}}},
      {{EXP, LOG, SQRT, REDUCE_PROD, FLOOR_MOD}, {{2, input({INT8, INT16})}}},
      {{RELU}, {{3, int16}, {2, any_int8}}},
      {{LEAKY_RELU}, {{2, int16}}},
      {{GELU}, {{3, float16}, {2, any_int8}}},
      {{SOFTMAX}, {{4, float16}, {3, int16}, {2, int8}}},
      {{ABS}, {{5, input({INT32})}, {4, plain_int16}, {3, int16}, {2, any_int8}}},
      {{SIN, COS}, {{2, float16}}},
      {{SIGN}, {{2, input({INT32})}}},
      {{ARG_MAX, ARG_MIN}, {{3, input({BOOL})}, {2, int8}}},

      {{CAST},
       {{9, input_or_result(float8_types)}, {8, input_or_result({INT2, UINT4})},
        {7, input_or_result({BFLOAT16})}, {6, input({INT4}) && result({FLOAT32})},
        {5, input_or_result({FLOAT64, FLOAT16})}, {4, input_or_result({UINT16})},
        {3, input_or_result({INT8})}, {2, input_or_result({UINT32})}}},
      {{DEQUANTIZE},
       {{9, float8}, {8, input({UINT4})}, {7, input({INT2})}, {6, input({INT4})},
        {3, input({INT16, FLOAT16})}, {5, int8 && per_axis(0)}, {2, int8}}},
      {{QUANTIZE},
       {{5, input_or_result({UINT4})}, {4, input_or_result({INT4})}, {3, has_per_axis_result},
        {2, result({INT16})}}},

      {{TRANSPOSE},
       {{9, float16}, {8, rank_above(6)}, {8, input({BFLOAT16})}, {7, input({INT4})},
        {6, rank_above(5)}, {5, int16}, {4, rank_above(4)}, {3, input({BOOL})}, {2, int8}}},
      {{SLICE},
       {{8, float16}, {7, input({INT4})}, {6, input({UINT32})}, {5, rank_above(4)}, {4, int16},
        {3, input({STRING})}, {2, int8}}},
      {{STRIDED_SLICE},
       {{8, option("offset")}, {7, input({UINT32})}, {6, option("ellipsis_mask")},
        {6, option("new_axis_mask")}, {5, input({STRING})}, {4, rank_above(4)}, {3, input({BOOL})},
        {2, int8}}},
      {{GATHER},
       {{8, float8}, {7, input({INT4})}, {6, operand(Role::indices, {INT16})}, {5, option("batch_dims")},
        {4, int16}, {3, input({BOOL})}, {2, int8}}},
      {{GATHER_ND},
       {{6, float8}, {5, input({BOOL})}, {4, operand(Role::indices, {INT16})}, {3, int16},
        {2, input({STRING})}}},
      {{SPLIT},
       {{5, result(float8_types)}, {4, result({INT16})}, {3, result({INT32})}, {2, result({INT8})}}},
      {{SPLIT_V}, {{3, float8}, {2, int8}}},
      {{CONCATENATION},
       {{7, float8}, {6, float16}, {5, input({INT4})}, {4, input({UINT32})}, {3, int16}, {2, int8}}},
      {{PACK}, {{5, float8}, {4, input({UINT32})}, {3, int16}, {2, int8}}},
      {{UNPACK},
       {{6, float8}, {5, input({FLOAT16, BFLOAT16})}, {4, int16}, {3, input({BOOL})},
        {2, any_int8}}},
      {{PAD, PADV2}, {{6, float8}, {5, input({BOOL})}, {4, rank_above(4)}, {3, int16}, {2, int8}}},
      {{TILE}, {{3, int8}, {2, input({STRING})}}},
      {{SQUEEZE}, {{2, input({STRING})}}},
      {{BROADCAST_TO}, {{4, float8}, {3, input({INT8, INT16})}}},
      {{RANGE}, {{2, input({INT64})}}},
      {{REVERSE_V2}, {{4, float8}, {3, int8}, {2, input({BOOL})}}},
      {{RESIZE_BILINEAR}, {{4, int16}, {3, option("half_pixel_centers")}, {2, int8}}},
      {{RESIZE_NEAREST_NEIGHBOR},
       {{4, int16}, {3, option("half_pixel_centers")}, {3, option("align_corners")}, {2, int8}}},
      {{SPACE_TO_BATCH_ND, BATCH_TO_SPACE_ND}, {{4, int16}, {3, has_rank_3}, {2, int8}}},
      {{SPARSE_TO_DENSE}, {{3, result({INT8, UINT8})}, {2, result({INT64})}}},
      {{FILL},
       {{5, result(float8_types)}, {4, result({FLOAT16})}, {3, result({INT8, INT16})},
        {2, result({BOOL, STRING})}}},
      {{DYNAMIC_UPDATE_SLICE},
       {{6, input({BFLOAT16})}, {5, input({INT4})}, {4, int16}, {3, float16},
        {2, operand(Role::start, {INT64})}}},
      {{SELECT}, {{4, result({UINT32})}, {3, has_rank_5}, {2, result({INT8})}}},
      {{SELECT_V2}, {{2, result({UINT32})}}},
      {{WHERE}, {{2, reads_no_booleans}}},
      {{TOPK_V2},
       {{3, int16}, {3, operand(Role::k, {INT16})}, {3, has_int16_indices}, {2, int8}}},
      {{FAKE_QUANT}, {{2, option("narrow_range")}}},
  };
  // clang-format on
}

const Features& features_of(OpCode code) {
  static const auto table = [] {
    std::array<Features, all_codes.size()> by_code;
    for (const Row& row : rows()) {
      for (const OpCode each : row.codes) by_code[row_of(each)] = row.features;
    }
    return by_code;
  }();
  return table[row_of(code)];
}

}  // namespace

int32_t least_version(Operator op) {
  for (const Feature& feature : features_of(op.code())) {
    if (feature.is_used(op)) return feature.version;
  }
  return info(op.code()).first_version();
}

int32_t needed_version(Operator op) {
  int32_t highest = info(op.code()).first_version();
  for (const Feature& feature : features_of(op.code())) {
    if (feature.version > highest && feature.is_used(op)) highest = feature.version;
  }
  return highest;
}

}  // namespace shaper
