// LiteRT's default interpreter: the builtin kernels, and XNNPACK for what that takes.

#include "passes/analysis/packed_weights.h"
#include "passes/target/rank_limits.h"
#include "passes/target/releases.h"
#include "passes/target/signs.h"
#include "passes/target/tables/common_limits.h"

namespace shaper {
namespace litert {
namespace {

Versions newest_versions() {
  Versions versions{};
  for (const OpCode code : all_codes)
    versions[row_of(code)] = highest_version_in(newest_release, code);
  return versions;
}

bool may_read_zero(Operator op) {
  return op.operand(0).is_float() && !is_provably_positive(op.operand(0));
}

bool takes_rank_from_quantized_scalar(Operator op) {
  const auto is_such = [](Tensor scalar, Tensor other) {
    return scalar.is_quantized() && scalar.is_plain_constant() && other.shape() &&
           element_count(scalar.shape()) == 1 && when::rank(scalar) > when::rank(other);
  };
  return is_such(op.operand(0), op.operand(1)) || is_such(op.operand(1), op.operand(0));
}

/// XNNPACK unpacks weights for its own use, and leaves the result tensor unwritten.
bool returns_unpacked_weights(Operator op) {
  const Tensor weights = op.operand(0);
  return op.result().value().is_output() &&
         (is_constant(op.module(), weights.value()) || weights.made_by() == OpCode::DENSIFY);
}

/// Proven only: sizes that are not known may well agree.
bool stretches(Tensor operand, Tensor result) {
  const Shape from = operand.shape();
  const Shape to = result.shape();
  if (!from || !to) return false;
  return !std::ranges::equal(
      *from, *to, [](Dim a, Dim b) { return a == b || !a.is_number() || !b.is_number(); });
}

bool stretches_first(Operator op) { return stretches(op.operand(0), op.result()); }
bool stretches_either(Operator op) {
  return stretches_first(op) || stretches(op.operand(1), op.result());
}

/// Gives each operator the rank of rank_limits.h.
std::vector<Kernels> with_ranks(const std::vector<Kernels>& rows) {
  std::vector<Kernels> split;
  for (const Kernels& row : rows) {
    const auto first = std::ssize(split);
    for (const OpCode code : row.codes) {
      auto same =
          std::ranges::find(split.begin() + first, split.end(), highest_rank(code), &Kernels::rank);
      if (same == split.end()) {
        same = split.insert(same, row);
        same->codes.clear();
        same->rank = highest_rank(code);
      }
      same->codes.push_back(code);
    }
  }
  return split;
}

std::vector<Kernels> kernels() {
  using enum OpCode;
  using enum TensorType;
  using when::operator&&;
  const Limit scalar_rank = wrong({takes_rank_from_quantized_scalar,
                                   "loses the rank of a quantised constant with one element"});
  const Limit no_broadcast{stretches_either, "does not broadcast"};
  const Limit no_activation{when::option("fused_activation_function"), "takes no fused activation"};
  // clang-format off
  return with_ranks({
      {.codes = {ADD}, .types = {FLOAT32, FLOAT16, INT8, UINT8, INT16, INT32, INT64},
       .limits = {scalar_rank}},
      {.codes = {SUB}, .types = {FLOAT32, INT8, UINT8, INT16, INT32, INT64},
       .limits = {scalar_rank}},
      {.codes = {MUL},
       .types = {FLOAT32, FLOAT16, INT8, UINT8, INT16, INT32, UINT32, INT64, COMPLEX64},
       .limits = {scalar_rank}},
      {.codes = {DIV}, .types = {FLOAT32, INT8, UINT8, INT16, INT32}},
      {.codes = {RSQRT}, .types = {FLOAT32, INT8, INT16},
       .limits = {wrong({may_read_zero, "gives NaN at 0 and at denormals"})}},
      {.codes = {PRELU}, .types = {FLOAT32, INT8, UINT8, INT16},
       .limits = {wrong({stretches_first, "does not broadcast its first operand"})}},
      {.codes = {ATAN2, STABLEHLO_ADD, STABLEHLO_AND, STABLEHLO_MAXIMUM, STABLEHLO_MINIMUM,
                 STABLEHLO_MULTIPLY, STABLEHLO_SHIFT_LEFT},
       .limits = {no_broadcast}},
      {.codes = {CONV_2D}, .types = {FLOAT32, INT8, UINT8, INT16},
       .limits = {{[](Operator op) { return op.node().operands.size() < 3; }, "needs a bias"}}},
      {.codes = {DEPTHWISE_CONV_2D}, .types = {FLOAT32, INT8, UINT8, INT16},
       .limits = {wrong({when::input({INT8}) && when::unless(when::given(Role::bias)),
                   "crashes without a bias for INT8"}),
                  limits::true_depth_multiplier()}},
      {.codes = {DENSIFY, DEQUANTIZE},
       .limits = {wrong({returns_unpacked_weights, "does not compute an output from a constant"})}},
      {.codes = {FAKE_QUANT}, .types = {FLOAT32}},
      {.codes = {CONCATENATION}, .limits = {no_activation}},
      {.codes = {L2_NORMALIZATION}, .types = {FLOAT32, INT8, UINT8}, .limits = {no_activation}},

      {.codes = {CEIL, CONV_3D, CONV_3D_TRANSPOSE, L2_POOL_2D, LOCAL_RESPONSE_NORMALIZATION,
                 SQUARE},
       .types = {FLOAT32}},
      {.codes = {COS, SIN}, .types = {FLOAT32, FLOAT16}},
      {.codes = {FLOOR, ROUND}, .types = {FLOAT32, FLOAT16, BFLOAT16}},
      {.codes = {ELU}, .types = {FLOAT32, INT8}},
      {.codes = {BATCH_MATMUL, EXP, LOG, SQRT}, .types = {FLOAT32, INT8, INT16}},
      {.codes = {HARD_SWISH, LOG_SOFTMAX, RELU_0_TO_1, RELU_N1_TO_1},
       .types = {FLOAT32, INT8, UINT8}},
      {.codes = {FULLY_CONNECTED}, .types = {FLOAT32, INT8, UINT8, INT16},
       .limits = {limits::clamp_only(),
                  {litert_lacks_sparse_format,
                   "takes sparse weights only by rows: FLOAT32 ones singly or in blocks of 4, and "
                   "INT8 ones in blocks of 16"}}},
      {.codes = {AVERAGE_POOL_2D, LEAKY_RELU,
                 MAX_POOL_2D, RELU, RELU6, RESIZE_BILINEAR, TRANSPOSE_CONV},
       .types = {FLOAT32, INT8, UINT8, INT16}},
      {.codes = {GELU, SOFTMAX}, .types = {FLOAT32, FLOAT16, INT8, UINT8, INT16}},
      {.codes = {LOGISTIC, TANH}, .types = {FLOAT32, FLOAT16, BFLOAT16, INT8, UINT8, INT16}},
      {.codes = {ADD_N, POW, SEGMENT_SUM, UNSORTED_SEGMENT_MAX, UNSORTED_SEGMENT_MIN,
                 UNSORTED_SEGMENT_PROD, UNSORTED_SEGMENT_SUM},
       .types = {FLOAT32, INT32}},
      {.codes = {SIGN}, .types = {FLOAT32, FLOAT64, INT32}},
      {.codes = {SQUARED_DIFFERENCE}, .types = {FLOAT32, INT8, INT32}},
      {.codes = {ABS, FLOOR_DIV}, .types = {FLOAT32, INT8, INT16, INT32}},
      {.codes = {CUMSUM, RANGE, ZEROS_LIKE}, .types = {FLOAT32, INT32, INT64}},
      {.codes = {FLOOR_MOD}, .types = {FLOAT32, INT8, INT16, INT32, INT64}},
      {.codes = {NEG}, .types = {FLOAT32, FLOAT16, BFLOAT16, INT8, INT16, INT32, INT64}},
      {.codes = {MAXIMUM, MINIMUM},
       .types = {FLOAT32, FLOAT16, BFLOAT16, INT8, UINT8, INT16, INT32, INT64}},
      {.codes = {DEPTH_TO_SPACE, SPACE_TO_DEPTH, SPARSE_TO_DENSE},
       .types = {FLOAT32, INT8, UINT8, INT32, INT64}},
      {.codes = {MEAN, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, SUM, TOPK_V2, UNIQUE},
       .types = {FLOAT32, INT8, UINT8, INT16, INT32, INT64}},
      {.codes = {ARG_MAX, ARG_MIN}, .types = {FLOAT32, INT8, UINT8, INT32, BOOL}},
      {.codes = {SCATTER_ND}, .types = {FLOAT32, INT8, UINT8, INT32, INT64, BOOL}},
      {.codes = {REVERSE_SEQUENCE}, .types = {FLOAT32, UINT8, INT16, INT32, INT64}},
      {.codes = {BITWISE_XOR, RIGHT_SHIFT}, .types = {INT8, UINT8, INT16, UINT16, INT32, UINT32}},
      {.codes = {LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR, REDUCE_ALL, REDUCE_ANY}, .types = {BOOL}},
      {.codes = {PACK, SPLIT, SPLIT_V},
       .limits = {{when::result({BOOL, STRING}), "takes neither BOOL nor STRING"}}},
      {.codes = {UNPACK}, .limits = {{when::result({INT64, STRING}), "takes neither INT64 nor STRING"}}},

      {.codes = {BATCH_TO_SPACE_ND, BITCAST, BROADCAST_ARGS, BROADCAST_TO, BUCKETIZE, CAST,
                 COMPLEX_ABS, DILATE, DYNAMIC_UPDATE_SLICE, EMBEDDING_LOOKUP,
                 EMBEDDING_LOOKUP_SPARSE, EQUAL, EXPAND_DIMS, FILL, GATHER, GATHER_ND,
                 GREATER, GREATER_EQUAL, IMAG, LESS, LESS_EQUAL, MATRIX_DIAG, MATRIX_SET_DIAG,
                 MIRROR_PAD, NOT_EQUAL, ONE_HOT, PAD, PADV2, QUANTIZE, RANK, REAL, REDUCE_WINDOW,
                 RESHAPE, RESIZE_NEAREST_NEIGHBOR, REVERSE_V2, RFFT2D, SELECT, SELECT_V2, SHAPE,
                 SLICE, SPACE_TO_BATCH_ND, SQUEEZE, STRIDED_SLICE, TILE, TRANSPOSE, WHERE}},
      {.codes = {BIDIRECTIONAL_SEQUENCE_LSTM, BIDIRECTIONAL_SEQUENCE_RNN, LSTM, RNN, SVDF,
                 UNIDIRECTIONAL_SEQUENCE_LSTM, UNIDIRECTIONAL_SEQUENCE_RNN}},
      {.codes = {ASSIGN_VARIABLE, CALL_ONCE, HASHTABLE, HASHTABLE_FIND, HASHTABLE_IMPORT,
                 HASHTABLE_LOOKUP, HASHTABLE_SIZE, IF, LSH_PROJECTION, MULTINOMIAL,
                 NON_MAX_SUPPRESSION_V4, NON_MAX_SUPPRESSION_V5, RANDOM_STANDARD_NORMAL,
                 RANDOM_UNIFORM, READ_VARIABLE, SKIP_GRAM, VAR_HANDLE, WHILE}},
      {.codes = {STABLEHLO_CASE, STABLEHLO_COMPOSITE, STABLEHLO_GATHER, STABLEHLO_PAD,
                 STABLEHLO_REDUCE_WINDOW, STABLEHLO_RNG_BIT_GENERATOR, STABLEHLO_SCATTER}},
      {.codes = {CUSTOM},
       .custom_names = {"AudioSpectrogram", "Mfcc", "NumericVerify", "TFLite_Detection_PostProcess",
                        "aeq.hadamard_rotation"}},
      // Only XNNPACK has these.
      {.codes = {CUSTOM}, .types = {FLOAT32},
       .custom_names = {"Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D",
                        "odml.scaled_dot_product_attention"}},
  });
  // clang-format on
}

}  // namespace
}  // namespace litert

const TargetTable& litert_table() {
  static const Versions versions = litert::newest_versions();
  static const TargetTable table{
      .name = "litert",
      .summary =
          "The default interpreter of LiteRT 2.4.1, with XNNPACK. `litert:2.14` and the like limit "
          "operators and their versions to those of a TensorFlow Lite release: 1.5 to 1.15, or 2.0 "
          "to 2.23.",
      .kernels = litert::kernels(),
      .versions = &versions};
  return table;
}

}  // namespace shaper
