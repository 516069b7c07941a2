// What luci 1.31 imports and infers shapes for, after its importer's checks and its shape rules.

#include "passes/target/tables/common_limits.h"

namespace shaper {
namespace {

bool luci_lacks_type(Tensor tensor) {
  using enum TensorType;
  return !when::has_type(tensor, {FLOAT32, FLOAT16, INT4, UINT4, INT8, UINT8, INT16, INT32, INT64,
                                  BOOL, STRING, MXFP4, MXINT8});
}

std::vector<Kernels> luci_kernels() {
  using enum OpCode;
  using enum TensorType;
  using namespace when;
  using namespace limits;
  const std::vector<Limit> fixed{constant_parameters(), int32_parameters()};
  return {
      {{ABS,
        ADD,
        ADD_N,
        AVERAGE_POOL_2D,
        BATCH_MATMUL,
        BCQ_FULLY_CONNECTED,
        BCQ_GATHER,
        BIDIRECTIONAL_SEQUENCE_LSTM,
        CAST,
        CEIL,
        CONCATENATION,
        COS,
        CUMSUM,
        CUSTOM,
        DENSIFY,
        DEQUANTIZE,
        DIV,
        EQUAL,
        FAKE_QUANT,
        FLOOR,
        FLOOR_DIV,
        FLOOR_MOD,
        GATHER_ND,
        GELU,
        GREATER,
        GREATER_EQUAL,
        GRU,
        HARD_SWISH,
        IF,
        INSTANCE_NORM,
        L2_NORMALIZATION,
        L2_POOL_2D,
        LEAKY_RELU,
        LESS,
        LESS_EQUAL,
        LOCAL_RESPONSE_NORMALIZATION,
        LOGICAL_AND,
        LOGICAL_NOT,
        LOGICAL_OR,
        LOGISTIC,
        LOG_SOFTMAX,
        MATRIX_DIAG,
        MATRIX_SET_DIAG,
        MAX_POOL_2D,
        MUL,
        NEG,
        NOT_EQUAL,
        PACK,
        POW,
        PRELU,
        QUANTIZE,
        RANGE,
        RANK,
        RELU,
        RELU6,
        RELU_0_TO_1,
        RELU_N1_TO_1,
        REVERSE_SEQUENCE,
        REVERSE_V2,
        RMS_NORM,
        ROPE,
        SELECT,
        SELECT_V2,
        SHAPE,
        SOFTMAX,
        SQRT,
        SQUEEZE,
        SUB,
        SVDF,
        TANH,
        UNIQUE,
        UNPACK,
        WHILE,
        ZEROS_LIKE}},
      {{ARG_MAX, ARG_MIN, BATCH_TO_SPACE_ND, EXPAND_DIMS, MEAN, MIRROR_PAD, ONE_HOT, REDUCE_ANY,
        REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR,
        SPACE_TO_BATCH_ND, SPLIT, SPLIT_V, SUM, TILE, TOPK_V2},
       {},
       max_rank,
       fixed},
      {{BROADCAST_TO, FILL, PAD, PADV2, RESHAPE, TRANSPOSE_CONV},
       {},
       max_rank,
       {int32_parameters()}},
      {{SCATTER_ND, SLICE, SPARSE_TO_DENSE}, {}, max_rank, {constant_parameters()}},
      {{TRANSPOSE}, {}, max_rank, {constant_parameters(), positive_permutation()}},
      {{STRIDED_SLICE},
       {},
       5,
       {int32_parameters(),
        {computed(Role::strides), "needs constant strides"},
        wrong({option("offset"), "ignores offset"})}},
      {{SEGMENT_SUM}, {}, max_rank, {{computed(Role::ids), "needs constant segments"}}},
      {{NON_MAX_SUPPRESSION_V4, NON_MAX_SUPPRESSION_V5}},
      {{CONV_2D}, {}, 4, {needs_bias()}},
      {{DEPTHWISE_CONV_2D}, {}, 4, {true_depth_multiplier()}},
      {{FULLY_CONNECTED}, {}, max_rank, {bias_slot()}},
      {{UNIDIRECTIONAL_SEQUENCE_LSTM}, {}, 3, {all_lstm_operands()}},
      {{GATHER},
       {},
       max_rank,
       {wrong(no_batch_dims()),
        {[](Operator op) { return op.options<schema::GatherOptions>().axis() < 0; },
         "takes no negative axis"}}},
      {{DEPTH_TO_SPACE, SPACE_TO_DEPTH},
       {},
       4,
       {{[](Operator op) { return op.node().options.scalar("block_size") < 2; },
         "needs a block_size of 2 or more"}}},
      {{WHERE}, {BOOL}},
      {{ELU}, {FLOAT32, UINT8, INT16}},
      {{EXP, RSQRT}, {FLOAT32, FLOAT16, UINT8, INT16}},
      {{LOG, SIN}, {FLOAT32, FLOAT16}},
      {{ROUND}, {FLOAT32, FLOAT16, INT32, INT64}},
      {{SIGN}, {FLOAT32, INT32}},
      {{MAXIMUM, MINIMUM, SQUARE, SQUARED_DIFFERENCE},
       {FLOAT32, FLOAT16, UINT8, INT16, INT32, INT64}},
  };
}

}  // namespace

const TargetTable& luci_table() {
  static const TargetTable table{
      .name = "luci",
      .summary =
          "luci 1.31, which circle2circle and the other tools of Samsung ONE read models with.",
      .kernels = luci_kernels(),
      .limits = {wrong(limits::stated_options()),
                 {limits::any_tensor(luci_lacks_type),
                  "has no complex, resource or variant tensors, no FLOAT64 or BFLOAT16, and no "
                  "unsigned integers above 8 bits"}},
      .precisions = {Precision::int8, Precision::float16, Precision::static_int8,
                     Precision::static_int16}};
  return table;
}

}  // namespace shaper
