#include "passes/target/releases.h"

#include <array>
#include <charconv>
#include <vector>

namespace shaper {
namespace {

struct ReleaseRow {
  std::vector<OpCode> codes;
  /// For version 1, 2 and so on. 114 stands for 1.14, and 0 for a version without a release.
  std::vector<int> releases;
};

std::vector<ReleaseRow> release_rows() {
  using enum OpCode;
  return {
      {{BROADCAST_TO}, {0, 205, 205, 223}},
      {{EMBEDDING_LOOKUP_SPARSE, HASHTABLE_LOOKUP, L2_POOL_2D, LOCAL_RESPONSE_NORMALIZATION,
        LSH_PROJECTION, RELU_N1_TO_1, RESHAPE, SKIP_GRAM},
       {105}},
      {{FAKE_QUANT}, {105, 110}},
      {{FULLY_CONNECTED}, {105, 110, 114, 114, 200, 201, 203, 203, 203, 211, 215, 217, 218, 221}},
      {{DEPTHWISE_CONV_2D}, {105, 112, 114, 202, 203, 203, 211}},
      {{L2_NORMALIZATION, SPACE_TO_DEPTH}, {105, 114}},
      {{CONV_2D}, {105, 114, 114, 203, 204, 209, 211, 215}},
      {{SPLIT}, {105, 114, 114, 203, 223}},
      {{MUL}, {105, 114, 115, 203, 206, 211, 213, 223}},
      {{SVDF}, {105, 114, 202, 203}},
      {{AVERAGE_POOL_2D, MAX_POOL_2D, RNN}, {105, 114, 203}},
      {{CONCATENATION}, {105, 114, 203, 214, 221, 223, 223}},
      {{SOFTMAX}, {105, 114, 203, 223}},
      {{ADD}, {105, 114, 204, 206, 213, 223}},
      {{PAD}, {105, 114, 204, 206, 220, 223}},
      {{RELU6}, {105, 114, 205}},
      {{RELU}, {105, 201, 205}},
      {{CAST}, {105, 207, 208, 209, 212, 215, 217, 221, 223}},
      {{TRANSPOSE}, {106, 114, 115, 203, 204, 212, 214, 222, 223}},
      {{GATHER}, {106, 114, 115, 204, 205, 213, 215, 223}},
      {{STRIDED_SLICE}, {106, 114, 201, 202, 205, 206, 214, 214}},
      {{SUB}, {106, 114, 203, 204, 204}},
      {{BATCH_TO_SPACE_ND, SPACE_TO_BATCH_ND}, {106, 114, 203, 212}},
      {{MEAN}, {106, 114, 204}},
      {{DIV}, {106, 203}},
      {{SQUEEZE}, {106, 205}},
      {{LSTM}, {107, 110, 114, 203}},
      {{RESIZE_BILINEAR}, {107, 114, 202, 205}},
      {{TOPK_V2}, {107, 114, 213}},
      {{EXP}, {107, 212}},
      {{PRELU}, {108}},
      {{FLOOR, NEG}, {109}},
      {{SPARSE_TO_DENSE}, {109, 114, 115}},
      {{PADV2}, {109, 114, 204, 206, 220, 223}},
      {{ARG_MAX, ARG_MIN}, {109, 114, 209}},
      {{TRANSPOSE_CONV}, {109, 202, 203, 213, 215}},
      {{SIN}, {109, 223}},
      {{EXPAND_DIMS, POW, SHAPE}, {110}},
      {{SUM}, {110, 115}},
      {{TILE}, {110, 202, 208}},
      {{RSQRT}, {110, 205, 215}},
      {{SQRT}, {110, 221}},
      {{LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR, ONE_HOT, REDUCE_ANY}, {111}},
      {{UNPACK}, {111, 114, 202, 203, 222, 223}},
      {{PACK}, {111, 114, 203, 213, 223}},
      {{REDUCE_MAX, REDUCE_MIN}, {111, 114, 205}},
      {{REDUCE_PROD}, {111, 206}},
      {{SQUARE, ZEROS_LIKE}, {112}},
      {{EMBEDDING_LOOKUP}, {113, 114, 114, 218, 221}},
      {{DEQUANTIZE}, {113, 114, 115, 202, 207, 218, 221, 222, 223}},
      {{RESIZE_NEAREST_NEIGHBOR}, {113, 114, 203, 204}},
      {{UNIDIRECTIONAL_SEQUENCE_LSTM}, {113, 114, 203, 212}},
      {{LEAKY_RELU}, {113, 203}},
      {{FILL}, {113, 203, 205, 212, 223}},
      {{MIRROR_PAD}, {113, 203, 212}},
      {{SPLIT_V}, {113, 203, 223}},
      {{ABS}, {113, 204, 205, 206, 212}},
      {{SQUARED_DIFFERENCE}, {113, 205}},
      {{FLOOR_MOD}, {113, 213}},
      {{RANGE}, {113, 214}},
      {{ADD_N, CEIL, ELU, MATRIX_DIAG, MATRIX_SET_DIAG, RANK, REVERSE_SEQUENCE, ROUND, UNIQUE},
       {114}},
      {{GREATER, LESS_EQUAL, LOG_SOFTMAX}, {114, 114}},
      {{BIDIRECTIONAL_SEQUENCE_LSTM}, {114, 114, 114}},
      {{SLICE}, {114, 114, 114, 204, 205, 214, 221, 223}},
      {{BIDIRECTIONAL_SEQUENCE_RNN, LOGISTIC, TANH, UNIDIRECTIONAL_SEQUENCE_RNN}, {114, 114, 203}},
      {{MAXIMUM, MINIMUM}, {114, 114, 203, 203}},
      {{EQUAL}, {114, 114, 203, 213, 221}},
      {{NOT_EQUAL}, {114, 114, 203, 221}},
      {{SELECT}, {114, 114, 212, 212}},
      {{FLOOR_DIV, GREATER_EQUAL, LESS}, {114, 114, 213}},
      {{QUANTIZE}, {114, 115, 207, 221, 221, 221}},
      {{REVERSE_V2}, {114, 202, 205, 223}},
      {{GATHER_ND}, {114, 203, 205, 213, 216, 223}},
      {{WHERE}, {114, 208}},
      {{LOG}, {114, 215}},
      {{COS}, {114, 223}},
      {{HARD_SWISH, IF, WHILE}, {115}},
      {{NON_MAX_SUPPRESSION_V4, NON_MAX_SUPPRESSION_V5, SCATTER_ND}, {201}},
      {{DEPTH_TO_SPACE}, {201, 205}},
      {{DENSIFY, SEGMENT_SUM}, {202}},
      {{SELECT_V2}, {202, 212}},
      {{BATCH_MATMUL}, {203, 203, 204, 205}},
      {{CUMSUM}, {204}},
      {{CALL_ONCE, COMPLEX_ABS, CONV_3D, HASHTABLE, HASHTABLE_FIND, HASHTABLE_IMPORT,
        HASHTABLE_SIZE, IMAG, REAL, RFFT2D},
       {205}},
      {{ASSIGN_VARIABLE, BROADCAST_ARGS, CONV_3D_TRANSPOSE, READ_VARIABLE, REDUCE_ALL, VAR_HANDLE},
       {206}},
      {{BUCKETIZE, MULTINOMIAL, RANDOM_STANDARD_NORMAL, RANDOM_UNIFORM}, {208}},
      {{GELU}, {209, 209, 223}},
      {{DYNAMIC_UPDATE_SLICE}, {209, 217, 219, 220, 221, 222}},
      {{ATAN2, RELU_0_TO_1, UNSORTED_SEGMENT_MAX, UNSORTED_SEGMENT_PROD, UNSORTED_SEGMENT_SUM},
       {210}},
      {{UNSORTED_SEGMENT_MIN}, {211}},
      {{SIGN}, {211, 212}},
      {{BITCAST, BITWISE_XOR, RIGHT_SHIFT}, {213}},
      {{DILATE, REDUCE_WINDOW, STABLEHLO_RNG_BIT_GENERATOR, STABLEHLO_SCATTER}, {215}},
      {{STABLEHLO_ADD, STABLEHLO_GATHER, STABLEHLO_MAXIMUM, STABLEHLO_MINIMUM, STABLEHLO_MULTIPLY,
        STABLEHLO_PAD, STABLEHLO_REDUCE_WINDOW},
       {216}},
      {{STABLEHLO_AND, STABLEHLO_CASE, STABLEHLO_CBRT, STABLEHLO_COMPOSITE, STABLEHLO_SHIFT_LEFT},
       {217}},
  };
}

}  // namespace

Release first_release(OpCode code, int32_t version) {
  static const auto table = [] {
    std::array<std::vector<int>, all_codes.size()> by_code;
    for (const ReleaseRow& row : release_rows()) {
      for (const OpCode each : row.codes) by_code[row_of(each)] = row.releases;
    }
    return by_code;
  }();
  const std::vector<int>& releases = table[row_of(code)];
  if (version < 1 || version > std::ssize(releases)) return {};
  const int release = releases[static_cast<size_t>(version - 1)];
  return {.series = release / 100, .number = release % 100};
}

std::optional<Release> release_named(std::string_view name) {
  if (name.size() < 3 || name[1] != '.') return std::nullopt;
  Release release{.series = name[0] - '0'};
  const char* end = name.data() + name.size();
  const auto [stop, error] = std::from_chars(name.data() + 2, end, release.number);
  const auto is_in = [&](int series, int first, int last) {
    return release.series == series && first <= release.number && release.number <= last;
  };
  if (error != std::errc{} || stop != end ||
      !(is_in(1, 5, 15) || is_in(2, 0, newest_release.number)))
    return std::nullopt;
  return release;
}

int32_t highest_version_in(Release release, OpCode code) {
  int32_t highest = 0;
  for (int32_t version = info(code).first_version();; ++version) {
    const Release first = first_release(code, version);
    if (first == Release{} || first > release) return highest;
    highest = version;
  }
}

}  // namespace shaper
