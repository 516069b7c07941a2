// TFLite Micro's reference kernels. tests/differential/test_targets.py checks this table on them.

#include <cmath>

#include "ir/tensor/quantization.h"
#include "passes/target/tables/common_limits.h"

namespace shaper {
namespace {

bool micro_lacks_type(Tensor tensor) {
  return when::has_type(tensor, {TensorType::STRING, TensorType::VARIANT});
}

bool micro_has_empty_result(Operator op) { return element_count(op.result().shape()) == 0; }

bool micro_pads(Operator op) {
  const auto amounts = op[Role::paddings].numbers();
  return !amounts || std::ranges::any_of(*amounts, [](int64_t amount) { return amount != 0; });
}

bool micro_loop_changes_shape(Operator op) {
  for (size_t slot = 0; slot < op.node().results.size(); ++slot) {
    if (op.operand(slot).shape() != op.result(slot).shape()) return true;
  }
  return false;
}

/// The kernel gives INT8 results in this scale and zero point, whatever the tensor says.
Limit micro_fixed_result(float scale, int64_t zero_point) {
  const auto differs = [=](Operator op) {
    const Quantization stated(op.result().value());
    return op.result().type() == TensorType::INT8 && stated.is_per_tensor() &&
           (std::abs(stated.scales()[0] / scale - 1) > 1e-3F ||
            stated.zero_points() != std::vector{zero_point});
  };
  return wrong({differs, "needs the usual scale and zero point for an INT8 result"});
}

Limit variable_state(Role role) {
  return {[=](Operator op) { return !op[role] || !op[role].value().is_variable(); },
          "needs its state in variable tensors"};
}

std::vector<Kernels> micro_layers() {
  using enum OpCode;
  using enum TensorType;
  using namespace when;
  using namespace limits;
  const Types usual{FLOAT32, INT8, INT16};
  const Limit narrow_weights{
      either(input({INT8}) && unless(operand(1, {INT8, INT4})),
             input({INT16}) && unless(weights(INT8))),
      "needs INT8 weights for INT16 data, and INT8 or INT4 ones for INT8 data"};
  return {
      {{CONV_2D}, usual, 4, {float_weights(), narrow_weights, one_type(), wrong(clamp_only())}},
      {{DEPTHWISE_CONV_2D},
       usual,
       4,
       {float_weights(), narrow_weights, one_type(), wrong(true_depth_multiplier()),
        wrong(clamp_only())}},
      {{TRANSPOSE_CONV},
       usual,
       4,
       {float_weights(),
        wrong(clamp_only()),
        {operand(Role::input, {INT8, INT16}) && unless(weights(INT8)),
         "needs INT8 weights for quantised data"},
        wrong({operand(Role::input, {INT16}) && operand(Role::bias, {INT32}),
               "misreads an INT32 bias for INT16 data"})}},
      {{FULLY_CONNECTED},
       usual,
       6,
       {wrong(no_quant_spec()),
        wrong(no_blocks()),
        float_weights(),
        narrow_weights,
        {weights(INT4) && Test(has_several_scales), "takes one scale only for INT4 weights"},
        one_scale_for_int16(),
        one_type(),
        wrong(plain_weights_format()),
        wrong(clamp_only())}},
      {{BATCH_MATMUL},
       usual,
       5,
       {float_weights(),
        one_type(),
        {input({INT16}) && weights(INT8), "needs operands of one type"}}},
      {{AVERAGE_POOL_2D, MAX_POOL_2D}, usual, 4, {one_scale(), wrong(clamp_only())}},
      {{L2_POOL_2D}, {FLOAT32}, 4, {wrong(clamp_only())}},
      {{RESIZE_BILINEAR}, {FLOAT32, INT8}, 4, {constant_parameters()}},
      {{RESIZE_NEAREST_NEIGHBOR}, usual, 4, {constant_parameters()}},
      {{SOFTMAX}, usual, 6, {micro_fixed_result(0x1p-8F, INT8_MIN)}},
      {{LOG_SOFTMAX}, {FLOAT32, INT8}, 6, {micro_fixed_result(0x1p-4F, INT8_MAX)}},
      {{L2_NORMALIZATION}, {FLOAT32, INT8}, 4, {no_activation(), micro_fixed_result(0x1p-7F, 0)}},
      {{SVDF}, {FLOAT32, INT8}, 6, {float_weights(), needs_bias(), variable_state(Role::state)}},
      {{UNIDIRECTIONAL_SEQUENCE_LSTM},
       usual,
       3,
       {plain_lstm(), variable_state(Role::output_state), variable_state(Role::cell_state),
        wrong({[](Operator op) { return op.activation() != Activation::TANH; },
               "applies TANH to the cell, whatever the activation is"}),
        float_weights(), all_lstm_operands()}},
      {{WHILE}, {}, max_rank, {{micro_loop_changes_shape, "needs a loop to keep its shapes"}}},
      {{IF, CALL_ONCE, VAR_HANDLE, READ_VARIABLE, ASSIGN_VARIABLE}},
      {.codes = {CUSTOM},
       .types = {FLOAT32},
       .limits = {{any_tensor([](Tensor each) { return !each.is_float(); }),
                   "needs FLOAT32 boxes, scores and anchors"}},
       .custom_names = {"TFLite_Detection_PostProcess"}},
      {.codes = {CUSTOM},
       .custom_names = {"CIRCULAR_BUFFER", "TFLM_DECODE", "ethos-u", "SignalDelay", "SignalEnergy",
                        "SignalFftAutoScale", "SignalFilterBank", "SignalFilterBankLog",
                        "SignalFilterBankSpectralSubtraction", "SignalFilterBankSquareRoot",
                        "SignalFramer", "SignalIrfft", "SignalOverlapAdd", "SignalPCAN",
                        "SignalRfft", "SignalStacker", "SignalWindow"}},
  };
}

std::vector<Kernels> micro_arithmetic() {
  using enum OpCode;
  using enum TensorType;
  using namespace when;
  using namespace limits;
  const Types usual{FLOAT32, INT8, INT16};
  const Types numbers{FLOAT32, INT8, INT16, INT32};
  const Limit integer_activation =
      wrong({input({INT32}) && has_activation(), "ignores a fused activation on INT32"});
  const Limit scaled{
      input({INT8, INT16}) && [](Operator op) { return !op.result().is_quantized(); },
      "needs a scale for INT8 and INT16", "compute it in INT32"};
  const std::string_view narrow_output = "for an INT64 output, add --output_type int32";
  const Limit same_scale = wrong({rescales(), "needs the result in the input's scale"});
  return {
      {{ADD}, numbers, 6, {integer_activation, scaled, wrong(clamp_only())}},
      {{SUB, MUL}, numbers, 6, {wrong(clamp_only())}},
      {{DIV}, {FLOAT32, INT8, INT32}, 5, {wrong(clamp_only())}},
      {{MAXIMUM, MINIMUM},
       {FLOAT32, INT8, INT16, INT32, INT64},
       5,
       {wrong({input({INT8}) && rank_above(4), "with CMSIS-NN crashes on INT8 above rank 4"})}},
      {{SQUARED_DIFFERENCE}, numbers, 4},
      {{FLOOR_DIV, FLOOR_MOD}, {FLOAT32}, 4},
      {{EQUAL, NOT_EQUAL}, {FLOAT32, INT8, INT32, INT64, BOOL}, 4},
      {{LESS, LESS_EQUAL, GREATER, GREATER_EQUAL}, {FLOAT32, INT8, INT32, INT64}, 4},
      {{LOGICAL_AND, LOGICAL_OR}, {BOOL}, 4},
      {{LOGICAL_NOT}, {BOOL}, 6},
      {{SELECT_V2}, usual, 5},
      {{PRELU}, {FLOAT32, INT8}, 4},
      {{ADD_N, CUMSUM, ELU, HARD_SWISH}, {FLOAT32, INT8}, 6},
      {{CEIL, COS, EXP, FLOOR, LOG, NEG, ROUND, SIN, SQRT, SQUARE}, {FLOAT32}, 6},
      {{ABS, LEAKY_RELU, RELU, RSQRT}, usual, 6},
      {{LOGISTIC}, usual, 6, {micro_fixed_result(0x1p-8F, INT8_MIN)}},
      {{TANH}, usual, 6, {micro_fixed_result(0x1p-7F, 0)}},
      {{RELU6}, usual, 6, {same_scale}},
      {{ZEROS_LIKE}, {FLOAT32, INT8, INT32, INT64}, 6},
      {{CAST},
       {FLOAT32, INT8, INT16, INT32, UINT32, BOOL},
       6,
       {{unless(result({FLOAT32, INT8, INT16, INT32, UINT32, BOOL})),
         "casts only among these types", narrow_output}}},
      {{QUANTIZE},
       {FLOAT32, INT8, UINT8, INT16, INT32},
       6,
       {{either(result({UINT8}) && unless(input({INT8})), input({UINT8}) && unless(result({INT8}))),
         "converts UINT8 only from and to INT8"},
        wrong({[](Operator op) { return !Quantization(op.result().value()).is_uniform(); },
               "takes one scale only"})}},
      {{DEQUANTIZE}, {INT8, UINT8, INT16}, 6, {wrong(one_input_scale())}},
      {{MEAN, SUM}, usual, 6, {int32_parameters()}},
      {{REDUCE_MAX, REDUCE_MIN}, {FLOAT32, INT8}, 6, {int32_parameters(), same_scale}},
      {{REDUCE_ALL}, {BOOL}, 6, {int32_parameters()}},
      {{ARG_MAX, ARG_MIN},
       {FLOAT32, INT8},
       6,
       {int32_parameters(), {result({INT64}), "gives INT32 indices only", narrow_output}}},
  };
}

std::vector<Kernels> micro_movement() {
  using enum OpCode;
  using enum TensorType;
  using namespace when;
  using namespace limits;
  const Types usual{FLOAT32, INT8, INT16};
  const Types numbers{FLOAT32, INT8, INT16, INT32};
  const Types all_but_int64{FLOAT32, INT8, INT16, INT32, BOOL};
  // The list of a scalar's sizes is empty, and so does not count as a constant.
  const Limit no_scalar{[](Operator op) { return op.result().shape() == Dims{}; },
                        "makes no scalar"};
  const Limit scalar_fill{[](Operator op) { return op[Role::fill].rank() > 0; },
                          "needs a scalar to fill with"};
  const std::vector<Limit> fixed{constant_parameters(), int32_parameters()};
  return {
      {{RESHAPE}, {}, max_rank, {literal_zeros()}},
      {{SQUEEZE}},
      {{SHAPE}, {}, max_rank, {{result({INT64}), "gives INT32 sizes only"}}},
      {{EXPAND_DIMS}, usual, 6, fixed},
      {{TRANSPOSE}, usual, 5, {constant_parameters(), wrong(positive_permutation())}},
      {{CONCATENATION},
       {FLOAT32, INT8, INT16, INT32, INT64, BOOL},
       6,
       {no_activation(),
        one_scale(),
        {[](Operator op) { return op.node().operands.size() > 10; }, "joins 10 tensors at most"}}},
      {{PACK}, {FLOAT32, INT8, INT16, INT32, INT64}, 6, {wrong(one_scale())}},
      {{UNPACK, DYNAMIC_UPDATE_SLICE}, numbers, 6},
      {{SPLIT, SPLIT_V}, numbers, 6, {{computed(Role::axis), "needs a constant axis"}}},
      {{SLICE}, all_but_int64, 5, {wrong({negative(Role::begin), "takes no negative begin"})}},
      {{STRIDED_SLICE},
       all_but_int64,
       4,
       {constant_parameters(), int32_parameters(), wrong(plain_strided_slice())}},
      {{GATHER, GATHER_ND},
       {FLOAT32, INT8},
       6,
       {{unless(operand(Role::indices, {INT32})), "needs INT32 indices"}}},
      {{EMBEDDING_LOOKUP},
       {FLOAT32, INT8},
       6,
       {wrong({[](Operator op) {
                 return op.result().is_float() &&
                        !Quantization(op[Role::table].value()).is_uniform();
               },
               "dequantises with one scale only"})}},
      {{PAD, PADV2}, numbers, 5, fixed},
      {{MIRROR_PAD}, {FLOAT32, INT8}, 5},
      {{BROADCAST_TO}, {}, 5, {constant_parameters(), no_scalar}},
      {{REVERSE_V2}, {FLOAT32, INT8, UINT8, INT16, INT32, INT64, BOOL}, 6, {neighbouring_axes()}},
      {{DEPTH_TO_SPACE, SPACE_TO_DEPTH, BATCH_TO_SPACE_ND}, {FLOAT32, INT8}, 4},
      {{SPACE_TO_BATCH_ND},
       {FLOAT32, INT8},
       4,
       {wrong(
           {Test(has_zero_point) && Test(micro_pads), "pads with 0 instead of the zero point"})}},
      {{FILL}, {FLOAT32, INT8, INT32}, 6, {constant_parameters(), no_scalar, scalar_fill}},
  };
}

}  // namespace

const TargetTable& micro_table() {
  static const TargetTable table{
      .name = "micro",
      .summary = "TFLite Micro of October 2026, with its reference kernels.",
      .kernels = limits::joined({micro_layers(), micro_arithmetic(), micro_movement()}),
      .limits = {limits::static_shapes(),
                 wrong(limits::dense_tensors()),
                 limits::inline_weights(),
                 limits::plain_weights(),
                 limits::fractional_multipliers(),
                 {limits::any_tensor(micro_lacks_type), "has no STRING or VARIANT tensors"},
                 {micro_has_empty_result, "allocates no empty result"}},
      // It plans only what the first subgraph calls, and crashes on a scratch buffer elsewhere.
      .subgraph_limits = {limits::one_signature(),
                          limits::called_subgraphs(),
                          limits::one_flatbuffer(),
                          {limits::any_idle_tensor(micro_lacks_type),
                           "takes no STRING or VARIANT tensor, even unused",
                           "convert the model without it"}},
      .precisions = {Precision::static_int8, Precision::static_int16}};
  return table;
}

}  // namespace shaper
