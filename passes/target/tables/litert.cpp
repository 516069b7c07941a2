// LiteRT's default interpreter: the builtin kernels, and XNNPACK for what that takes.

#include "ir/tensor/quantization.h"
#include "passes/analysis/signs.h"
#include "passes/target/packed_weights.h"
#include "passes/target/rank_limits.h"
#include "passes/target/releases.h"
#include "passes/target/speed/speeds.h"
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
           element_count(scalar.shape()) == 1 && scalar.rank() > other.rank();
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

bool lacks_sparse_format(Operator layer) {
  const Tensor weights = layer[Role::weights];
  if (!weights.value().traits.sparse) return false;
  if (!weights.is_float()) return !has_sparse_format(weights, {1}, {16});
  return !has_sparse_format(weights, {}, {}) && !has_sparse_format(weights, {1}, {4});
}

bool has_one_filter_scale(Operator op) {
  return Quantization(op[Role::filter].value()).is_per_tensor() && op[Role::input].is_float() &&
         limits::size_of(op.result(), 3) != 1;
}

bool reads_plain_int16(Operator op) {
  return op.operand(0).type() == TensorType::INT16 && !op.operand(0).is_quantized();
}

bool has_few_rows(Operator op) { return limits::size_of(op[Role::weights], 0).number() < 4; }

bool has_half_bias(Operator op) {
  return op[Role::bias].producer(OpCode::DEQUANTIZE)[Role::input].type() == TensorType::FLOAT16 &&
         op[Role::input].is_float() && op.operand(1).is_quantized();
}

bool has_nested_batches(Operator op) {
  const auto batches = [](Tensor matrices) {
    const Dims& dims = when::dims(matrices);
    return dims.size() < 2
               ? 0
               : std::count_if(dims.begin(), dims.end() - 2, [](Dim size) { return size != 1; });
  };
  return batches(op[Role::right]) > 0 && batches(op.result()) > 1;
}

/// Older kernels take the matrices on the left for one tall matrix, even if they are transposed.
bool merges_transposed_matrices(Operator op) {
  return op.options<schema::BatchMatMulOptions>().adjoint_lhs() && op[Role::left].rank() > 2 &&
         limits::size_of(op[Role::right], -3) == 1 && limits::size_of(op[Role::left], -3) != 1;
}

/// Older kernels abort where they must broadcast at a higher rank.
bool broadcasts_beyond_older_ranks(Operator op) {
  using enum OpCode;
  const size_t rank = op.result().rank();
  const auto is_stretched = [&](Tensor operand) { return !same_shape(operand, op.result()); };
  if (rank <= 4 || !op.has(Trait::broadcasts) || !limits::any_operand(op, is_stretched))
    return false;
  if (op.is(MAXIMUM) || op.is(MINIMUM) || op.is(SELECT_V2)) return rank > 5;
  if (op.result().is_quantized()) return true;
  if (op.is(ADD)) return rank > 6;
  return rank > 5 || !(op.is(SUB) || op.is(DIV));
}

bool has_one_slope_for_all(Operator op) {
  return op.result().is_float() && op[Role::alpha].rank() > 0 &&
         product(when::dims(op[Role::alpha])) == 1 && limits::size_of(op.result(), -1) != 1;
}

std::vector<Kernels> newest_types() {
  using enum OpCode;
  using enum TensorType;
  // clang-format off
  return {
      {{DIV, NEG}, {INT8, INT16}},
      {{GELU, GREATER, LESS_EQUAL, PRELU, TILE}, {INT16}},
      {{DYNAMIC_UPDATE_SLICE}, {UINT8}},
      {{EMBEDDING_LOOKUP}, {INT16, INT32, INT64}},
      {{SPLIT}, {INT64}},
      {{CONCATENATION, EQUAL, FLOOR, GATHER, GATHER_ND, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL,
        LOGISTIC, MAXIMUM, MINIMUM, NEG, NOT_EQUAL, PACK, PAD, PADV2, REVERSE_V2, ROUND, SELECT,
        SELECT_V2, SLICE, SPLIT, SPLIT_V, STRIDED_SLICE, TANH, TILE, TRANSPOSE},
       {FLOAT16, BFLOAT16}},
  };
  // clang-format on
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
  const Limit clamps = wrong({limits::clamp_only().is_hit, "ignores a fused TANH or SIGN_BIT"});
  // XNNPACK accepts these operators, and then fails to load them.
  const Limit one_scale = wrong(limits::one_scale());
  const Limit older_rank = in_older_releases({when::rank_above(5), "takes rank 5 at most"});
  const Limit half_bias =
      wrong({has_half_bias, "fails to load quantised weights with a FLOAT16 bias"});
  const Limit older_blocks = in_older_releases(wrong(limits::no_blocks()));
  const when::Test packed = when::operand(1, {INT4, INT2});
  // clang-format off
  return with_ranks({
      {.codes = {ADD}, .types = {FLOAT32, FLOAT16, INT8, UINT8, INT16, INT32, INT64},
       .limits = {scalar_rank, clamps}},
      {.codes = {SUB}, .types = {FLOAT32, INT8, UINT8, INT16, INT32, INT64},
       .limits = {scalar_rank, clamps}},
      {.codes = {MUL},
       .types = {FLOAT32, FLOAT16, INT8, UINT8, INT16, INT32, UINT32, INT64, COMPLEX64},
       .limits = {scalar_rank, clamps}},
      {.codes = {DIV}, .types = {FLOAT32, INT8, UINT8, INT16, INT32}, .limits = {clamps}},
      {.codes = {RSQRT}, .types = {FLOAT32, INT8, INT16},
       .limits = {wrong({may_read_zero, "gives NaN at 0 and at denormals"})}},
      {.codes = {PRELU}, .types = {FLOAT32, INT8, UINT8, INT16},
       .limits = {wrong({stretches_first, "does not broadcast its first operand"}),
                  in_older_releases(wrong({has_one_slope_for_all,
                                           "misreads one slope for several channels"}))}},
      {.codes = {ATAN2}, .types = {FLOAT32, FLOAT16, BFLOAT16, FLOAT64}, .limits = {no_broadcast}},
      {.codes = {STABLEHLO_ADD, STABLEHLO_AND, STABLEHLO_MAXIMUM, STABLEHLO_MINIMUM,
                 STABLEHLO_MULTIPLY, STABLEHLO_SHIFT_LEFT},
       .limits = {no_broadcast}},
      {.codes = {CONV_2D}, .types = {FLOAT32, INT8, UINT8, INT16},
       .limits = {limits::needs_bias(), clamps, half_bias,
                  in_older_releases(wrong({packed && when::unless(when::input({INT8})),
                                           "misreads INT4 weights unless the data is INT8"})),
                  {when::Test(has_one_filter_scale) && when::Test(limits::is_grouped),
                   "needs a scale for each filter of a grouped convolution of floats"}}},
      {.codes = {DEPTHWISE_CONV_2D}, .types = {FLOAT32, INT8, UINT8, INT16},
       .limits = {limits::needs_bias(), wrong(limits::bias_slot()), clamps,
                  wrong({has_one_filter_scale, "needs a scale for each channel to convolve floats"}),
                  wrong({packed && when::unless(when::input({INT8})),
                         "reads INT4 weights only for INT8 data"}),
                  limits::true_depth_multiplier()}},
      {.codes = {DENSIFY, DEQUANTIZE},
       .limits = {wrong({returns_unpacked_weights, "does not compute an output from a constant"})}},
      {.codes = {FAKE_QUANT}, .types = {FLOAT32}},
      {.codes = {CONCATENATION},
       .limits = {no_activation,
                  wrong({limits::rescales() && when::unless(when::input({UINT8})), one_scale.reason})}},
      {.codes = {L2_NORMALIZATION}, .types = {FLOAT32, INT8, UINT8}, .limits = {no_activation}},

      {.codes = {CEIL, LOCAL_RESPONSE_NORMALIZATION, SQUARE}, .types = {FLOAT32}},
      {.codes = {CONV_3D, CONV_3D_TRANSPOSE, L2_POOL_2D}, .types = {FLOAT32}, .limits = {clamps}},
      {.codes = {COS, SIN}, .types = {FLOAT32, FLOAT16}},
      {.codes = {FLOOR, ROUND}, .types = {FLOAT32, FLOAT16, BFLOAT16}},
      {.codes = {ELU}, .types = {FLOAT32, INT8}},
      {.codes = {BATCH_MATMUL}, .types = {FLOAT32, INT8, INT16},
       .limits = {wrong({limits::hybrid() && when::Test(has_nested_batches),
                         "mixes up several batch axes with INT8 weights, unless XNNPACK runs it"}),
                  {packed, "takes no INT4 weights"},
                  in_older_releases(wrong({limits::hybrid() && when::Test(limits::has_several_scales),
                                           "reads one scale only of INT8 weights"})),
                  in_older_releases(wrong({merges_transposed_matrices,
                                           "misreads `adjoint_lhs` where the right side is broadcast"})),
                  in_older_releases(wrong({when::result({INT32}), "gives no INT32 sums"})),
                  in_older_releases({when::input({INT16}) && when::weights(INT8),
                                     "needs operands of one type for INT16"})}},
      {.codes = {EXP, LOG, SQRT}, .types = {FLOAT32, INT8, INT16}},
      {.codes = {HARD_SWISH, LOG_SOFTMAX, RELU_0_TO_1, RELU_N1_TO_1},
       .types = {FLOAT32, INT8, UINT8}},
      {.codes = {FULLY_CONNECTED}, .types = {FLOAT32, INT8, UINT8, INT16},
       .limits = {limits::clamp_only(), older_blocks, half_bias,
                  in_older_releases(wrong(limits::no_quant_spec())),
                  in_older_releases({when::weights(INT16), "takes no INT16 weights"}),
                  in_older_releases({packed && when::input({INT8}) && when::Test(limits::has_several_scales),
                                     "takes one scale only for INT4 weights"}),
                  wrong({limits::no_blocks().is_hit && when::Test(has_few_rows),
                         "misreads blockwise weights of under 4 rows, unless XNNPACK runs them"}),
                  {lacks_sparse_format,
                   "takes sparse weights only by rows: FLOAT32 ones singly or in blocks of 4, and "
                   "INT8 ones in blocks of 16"}}},
      {.codes = {LEAKY_RELU, RELU, RELU6, RESIZE_BILINEAR}, .types = {FLOAT32, INT8, UINT8, INT16}},
      {.codes = {AVERAGE_POOL_2D}, .types = {FLOAT32, INT8, UINT8, INT16}, .limits = {clamps}},
      {.codes = {MAX_POOL_2D}, .types = {FLOAT32, INT8, UINT8, INT16},
       .limits = {clamps, one_scale}},
      {.codes = {TRANSPOSE_CONV}, .types = {FLOAT32, INT8, UINT8, INT16},
       .limits = {clamps, {packed, "takes no INT4 weights"},
                  in_older_releases(limits::float_weights())}},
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
      {.codes = {DEPTH_TO_SPACE, SPACE_TO_DEPTH}, .types = {FLOAT32, INT8, UINT8, INT32, INT64},
       .limits = {one_scale}},
      {.codes = {SPARSE_TO_DENSE}, .types = {FLOAT32, INT8, UINT8, INT32, INT64}},
      {.codes = {MEAN, SUM, TOPK_V2, UNIQUE}, .types = {FLOAT32, INT8, UINT8, INT16, INT32, INT64}},
      {.codes = {REDUCE_MAX, REDUCE_MIN}, .types = {FLOAT32, INT8, UINT8, INT16, INT32, INT64},
       .limits = {limits::one_scale()}},
      {.codes = {REDUCE_PROD}, .types = {FLOAT32, INT8, INT16, INT32, INT64},
       .limits = {in_older_releases(wrong({when::input({INT8}), "overflows in an INT8 product"}))}},
      {.codes = {ARG_MAX, ARG_MIN}, .types = {FLOAT32, INT8, UINT8, INT32, BOOL}},
      {.codes = {SCATTER_ND}, .types = {FLOAT32, INT8, UINT8, INT32, INT64, BOOL}},
      {.codes = {REVERSE_SEQUENCE}, .types = {FLOAT32, UINT8, INT16, INT32, INT64}},
      {.codes = {BITWISE_XOR, RIGHT_SHIFT}, .types = {INT8, UINT8, INT16, UINT16, INT32, UINT32}},
      {.codes = {LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR, REDUCE_ALL, REDUCE_ANY}, .types = {BOOL}},
      {.codes = {PACK, SPLIT, SPLIT_V},
       .limits = {{when::result({BOOL, STRING}), "takes neither BOOL nor STRING"}, one_scale}},
      {.codes = {UNPACK},
       .limits = {{when::result({INT64, STRING}), "takes neither INT64 nor STRING"},
                  limits::one_scale()}},
      {.codes = {PAD, PADV2, TRANSPOSE}, .limits = {one_scale}},
      {.codes = {SLICE}, .limits = {one_scale, older_rank}},
      {.codes = {STRIDED_SLICE}, .limits = {older_rank}},
      {.codes = {RESHAPE}, .limits = {limits::literal_zeros()}},
      {.codes = {REVERSE_V2},
       .limits = {limits::neighbouring_axes(),
                  in_older_releases(wrong({[](Operator op) { return limits::size_of(op[Role::axes], 0) != 1; },
                                           "reverses only the first of several axes"}))}},
      {.codes = {QUANTIZE},
       .limits = {{when::input({INT16}) && when::result({UINT8}), "does not turn INT16 into UINT8"},
                  in_older_releases({when::input({INT8, UINT8}) && when::result({INT16}),
                                     "does not widen 8 bits to INT16"})}},
      {.codes = {EMBEDDING_LOOKUP}, .limits = {older_blocks}},
      {.codes = {NOT_EQUAL},
       .limits = {wrong({reads_plain_int16, "computes nothing for INT16 without a scale"})}},
      {.codes = {SVDF},
       .limits = {wrong({when::operand(Role::state, {INT8}), "crashes on an INT8 state",
                         "convert the model with INT16 state and time weights"})}},

      {.codes = {BATCH_TO_SPACE_ND, BITCAST, BROADCAST_ARGS, BROADCAST_TO, BUCKETIZE, CAST,
                 COMPLEX_ABS, DILATE, DYNAMIC_UPDATE_SLICE,
                 EMBEDDING_LOOKUP_SPARSE, EQUAL, EXPAND_DIMS, FILL, GATHER, GATHER_ND,
                 GREATER, GREATER_EQUAL, IMAG, LESS, LESS_EQUAL, MATRIX_DIAG, MATRIX_SET_DIAG,
                 MIRROR_PAD, ONE_HOT, RANK, REAL, REDUCE_WINDOW, RESIZE_NEAREST_NEIGHBOR,
                 RFFT2D, SELECT, SELECT_V2, SHAPE, SPACE_TO_BATCH_ND, SQUEEZE, TILE, WHERE}},
      {.codes = {BIDIRECTIONAL_SEQUENCE_LSTM, BIDIRECTIONAL_SEQUENCE_RNN, LSTM, RNN,
                 UNIDIRECTIONAL_SEQUENCE_LSTM, UNIDIRECTIONAL_SEQUENCE_RNN}},
      {.codes = {ASSIGN_VARIABLE, CALL_ONCE, HASHTABLE, HASHTABLE_FIND, HASHTABLE_IMPORT,
                 HASHTABLE_LOOKUP, HASHTABLE_SIZE, IF, LSH_PROJECTION, MULTINOMIAL,
                 NON_MAX_SUPPRESSION_V4, NON_MAX_SUPPRESSION_V5, RANDOM_STANDARD_NORMAL,
                 RANDOM_UNIFORM, READ_VARIABLE, SKIP_GRAM, VAR_HANDLE}},
      {.codes = {WHILE}, .limits = {wrong(limits::no_overtaken_outputs())}},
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
          "operators, versions, types and ranks to those of a TensorFlow Lite release: 1.5 to "
          "1.15, or 2.0 to 2.23.",
      .kernels = litert::kernels(),
      .newest_types = litert::newest_types(),
      .limits = {limits::existing_scale_axis(), limits::fractional_multipliers(),
                 in_older_releases(wrong({litert::broadcasts_beyond_older_ranks,
                                          "crashes where it broadcasts at this rank"}))},
      .versions = &versions,
      .precisions = {Precision::int8, Precision::int4, Precision::float16, Precision::static_int8,
                     Precision::static_int16},
      .slow_precisions = {Precision::static_int16},
      .speeds = &speed::litert_speeds()};
  return table;
}

}  // namespace shaper
