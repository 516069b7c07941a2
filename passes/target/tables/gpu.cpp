// LiteRT's GPU delegate, as its source has it: delegates/gpu/common/model_builder.cc and
// tools/versioning/gpu_compatibility.cc. A limit is either checked there, or makes the delegate
// fail once it has accepted the operator.

#include "passes/target/table.h"

namespace shaper {
namespace {

bool is_computed_for_gpu(Operator op, Tensor tensor) {
  const Operator decoder = tensor.producer(OpCode::DEQUANTIZE);
  const Tensor stored =
      decoder[Role::input].type() == TensorType::FLOAT16 ? decoder[Role::input] : tensor;
  return tensor && !is_constant(op.module(), stored.value()) && !stored.producer(OpCode::DENSIFY);
}

bool gives_gpu_flags(Operator op) {
  return op && (info(op.code()).family == Family::Comparison || op.is(OpCode::LOGICAL_AND));
}

/// The types of constants are not checked.
bool has_type_beyond_gpu(Operator op) {
  using enum OpCode;
  using enum TensorType;
  when::Types read{FLOAT32, FLOAT16, INT8, UINT8};
  when::Types written = read;
  if (op.is(CAST) || op.is(GATHER) || op.is(ONE_HOT)) read.push_back(INT32);
  if (op.is(CAST) || op.is(SELECT) || op.is(SELECT_V2) || op.is(LOGICAL_AND)) read.push_back(BOOL);
  if (op.is(CAST) || gives_gpu_flags(op)) written.push_back(BOOL);
  if (op.is(CAST)) written.push_back(INT32);
  for (size_t i = 0; i < op.node().results.size(); ++i) {
    if (!when::has_type(op.result(i), written)) return true;
  }
  return std::ranges::any_of(op.operands(), [&](Tensor operand) {
    return is_computed_for_gpu(op, operand) && !when::has_type(operand, read);
  });
}

bool is_cast_beyond_gpu(Operator op) {
  using enum TensorType;
  const Tensor from = op.operand(0);
  const Tensor to = op.result();
  if (from.type() == BOOL) {
    return !when::has_type(to, {FLOAT32, FLOAT16}) || !from.value().producer ||
           from.value().uses.size() != 1 || to.value().uses.size() != 1;
  }
  if (to.type() == BOOL) return !when::has_type(from, {FLOAT32, FLOAT16});
  return !when::has_type(from, {FLOAT32, INT32}) || !when::has_type(to, {FLOAT32, INT32});
}

/// The delegate gives the axes of each rank other meanings, so few pairs of ranks line up.
bool has_ranks_beyond_gpu(Operator op) {
  Dims longer = op.operand(0).shape().value_or(Dims{});
  Dims shorter = op.operand(1).shape().value_or(Dims{});
  if (longer.size() < shorter.size()) std::swap(longer, shorter);
  if (shorter.size() <= 1 || shorter.size() == longer.size()) return false;
  if (longer.size() != 4) return true;
  if (shorter.size() == 3) return longer[0] != 1;
  return longer[0] != shorter[0] || (longer[3] != shorter[1] && product(shorter) != 1);
}

bool has_branches_beyond_gpu(Operator op) {
  return std::ranges::any_of(std::array{Role::when_true, Role::when_false}, [&](Role role) {
    const Tensor branch = op[role];
    const bool is_single = when::rank(branch) <= 1 && element_count(branch.shape()) == 1;
    return (!is_single && !same_shape(branch, op.result())) ||
           (when::rank(branch) == 2 && is_computed_for_gpu(op, branch));
  });
}

bool is_one_hot_beyond_gpu(Operator op) {
  const Dims dims = op[Role::indices].shape().value_or(Dims{});
  return op.node().options.scalar("axis") != -1 ||
         product(part(dims, dims.size() > 3 ? 1 : 0, dims.size() - 1)) != 1;
}

int32_t highest_gpu_version(OpCode code) {
  using enum OpCode;
  static const std::vector<std::pair<int32_t, std::vector<OpCode>>> versions{
      {1, {CUMSUM, DENSIFY, GATHER, ONE_HOT, PRELU, RESHAPE, SELECT, SELECT_V2}},
      {2,
       {AVERAGE_POOL_2D, CONCATENATION, LEAKY_RELU, MAX_POOL_2D, MIRROR_PAD, PAD, PADV2, QUANTIZE,
        RELU, RELU6, RELU_0_TO_1, RELU_N1_TO_1, SLICE, SOFTMAX, SPACE_TO_DEPTH}},
      {3, {DEQUANTIZE, MUL, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, TRANSPOSE_CONV}},
      {4, {LSTM, STRIDED_SLICE, TRANSPOSE}},
      {6, {CONV_2D, DEPTHWISE_CONV_2D}},
      {9, {FULLY_CONNECTED}}};
  for (const auto& [version, codes] : versions) {
    if (std::ranges::count(codes, code) > 0) return version;
  }
  return info(code).has(Trait::elementwise) && code != CAST && code != HARD_SWISH ? 2 : INT32_MAX;
}

std::vector<Kernels> gpu_kernels() {
  using enum OpCode;
  using namespace when;  // NOLINT(*-using-namespace): the table is written in these words.
  const auto known = [](Role role, std::string_view reason) {
    return Limit{computed(role), reason};
  };
  const auto is_set = [](std::string_view name, int64_t value) -> Test {
    return [=](Operator op) { return op.node().options.scalar(name) == value; };
  };
  const Limit computed_input{[](Operator op) { return !is_computed_for_gpu(op, data_of(op)); },
                             "needs an input that is no constant"};
  const Limit image_rank{unless(rank_above(2)), "takes only ranks 3 and 4"};
  const Limit paddings = known(Role::paddings, "needs constant paddings");
  const Limit axis = known(Role::axis, "needs a constant axis");
  const Limit ranks{has_ranks_beyond_gpu, "cannot broadcast between these ranks"};
  std::vector<Kernels> rows{
      {.codes = {ABS,
                 AVERAGE_POOL_2D,
                 COS,
                 ELU,
                 EXP,
                 FLOOR,
                 GELU,
                 HARD_SWISH,
                 LEAKY_RELU,
                 LOG,
                 LOGISTIC,
                 MAX_POOL_2D,
                 NEG,
                 QUANTIZE,
                 RELU,
                 RELU6,
                 RELU_N1_TO_1,
                 RESHAPE,
                 RESIZE_BILINEAR,
                 RESIZE_NEAREST_NEIGHBOR,
                 RSQRT,
                 SIGN,
                 SIN,
                 SQRT,
                 SQUARE,
                 TANH,
                 TILE,
                 TRANSPOSE,
                 UNPACK,
                 CONV_2D,
                 DEPTHWISE_CONV_2D,
                 TRANSPOSE_CONV},
       .limits = {computed_input}},
      {.codes = {BATCH_MATMUL, CONCATENATION, DENSIFY, PACK}},
      {.codes = {DEQUANTIZE}, .limits = {{input({TensorType::INT16}), "cannot dequantise INT16"}}},
      {.codes = {ADD, DIV, EQUAL, FLOOR_DIV, FLOOR_MOD, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL,
                 LOGICAL_AND, MAXIMUM, MINIMUM, MUL, NOT_EQUAL, POW, SQUARED_DIFFERENCE, SUB},
       .limits = {ranks,
                  {unless(either(computed(Role::left), computed(Role::right))),
                   "needs an operand that is no constant"}}},
      {.codes = {ADD_N},
       .limits = {{[](Operator op) { return op.node().operands.size() != 2; },
                   "adds only two tensors"}}},
      {.codes = {CAST}, .limits = {computed_input, {is_cast_beyond_gpu, "lacks this cast"}}},
      {.codes = {CUMSUM},
       .types = {TensorType::FLOAT32, TensorType::FLOAT16},
       .limits = {computed_input, axis,
                  wrong({either(option("exclusive"), option("reverse")),
                         "ignores exclusive and reverse"})}},
      {.codes = {DEPTH_TO_SPACE, SPACE_TO_DEPTH},
       .limits = {computed_input, {is_set("block_size", 1), "needs a block size above 1"}}},
      {.codes = {FULLY_CONNECTED},
       .limits = {computed_input,
                  {option("weights_format"), "lacks shuffled weights"},
                  {[](Operator op) {
                     return is_computed_for_gpu(op, op[Role::weights]) &&
                            is_computed_for_gpu(op, op[Role::bias]);
                   },
                   "needs constant weights or a constant bias"}}},
      {.codes = {GATHER},
       .limits = {computed_input,
                  {unless(operand(Role::indices, {TensorType::INT32})), "needs INT32 indices"},
                  {[](Operator op) { return rank(op[Role::indices]) != 1; },
                   "needs a vector of indices"}}},
      {.codes = {LSTM},
       .limits = {{unless(either(
                       is_set("fused_activation_function", static_cast<int64_t>(Activation::TANH)),
                       option("kernel_type"))),
                   "needs the activation TANH"}}},
      {.codes = {MEAN, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, SUM},
       .limits = {computed_input,
                  known(Role::axes, "needs constant axes"),
                  {unless(operand(Role::axes, {TensorType::INT32})), "needs INT32 axes"}}},
      {.codes = {MIRROR_PAD},
       .limits = {computed_input, paddings, image_rank, {option("mode"), "only reflects"}}},
      {.codes = {ONE_HOT},
       .types = {TensorType::FLOAT32},
       .limits = {{either(computed(Role::on_value), computed(Role::off_value)),
                   "needs constant values"},
                  {is_one_hot_beyond_gpu, "needs one row of indices, and the axis -1"}}},
      {.codes = {PAD, PADV2},
       .limits = {computed_input,
                  paddings,
                  image_rank,
                  {operand(Role::paddings, {TensorType::INT64}), "needs INT32 paddings"}}},
      {.codes = {PRELU}, .limits = {computed_input}},
      {.codes = {SELECT, SELECT_V2},
       .limits = {{has_branches_beyond_gpu,
                   "needs branches that are single numbers or of the result's shape, and constant "
                   "at rank 2"}}},
      {.codes = {SLICE},
       .limits = {computed_input,
                  image_rank,
                  {operand(Role::begin, {TensorType::INT64}), "needs INT32 bounds"}}},
      {.codes = {SOFTMAX},
       .limits = {{[](Operator op) { return op.options<schema::SoftmaxOptions>().beta() != 1; },
                   "needs a beta of 1"}}},
      {.codes = {SPLIT, SPLIT_V}, .limits = {computed_input, axis}},
      {.codes = {STRIDED_SLICE},
       .limits = {computed_input,
                  image_rank,
                  {either(option("ellipsis_mask"),
                          either(option("new_axis_mask"), option("shrink_axis_mask"))),
                   "lacks the masks that add, drop or skip axes"},
                  {[](Operator op) {
                     const auto strides = op[Role::strides].numbers();
                     return !strides ||
                            std::ranges::any_of(*strides, [](int64_t s) { return s < 0; });
                   },
                   "cannot slice backwards"}}},
      {.codes = {CUSTOM},
       .custom_names = {"Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D",
                        "Resampler"}}};
  for (Kernels& row : rows) row.rank = 4;
  return rows;
}

}  // namespace

const TargetTable& gpu_table() {
  static const Versions versions = [] {
    Versions highest{};
    for (const OpCode code : all_codes) highest[row_of(code)] = highest_gpu_version(code);
    return highest;
  }();
  static const TargetTable table{
      .name = "gpu",
      .summary =
          "LiteRT's GPU delegate. This table is read from its source, and not tested on a GPU",
      .fallback = &litert_table(),
      .takes_one_partition = true,
      .kernels = gpu_kernels(),
      .limits = {{has_type_beyond_gpu, "computes only floats and 8-bit quantised numbers here"},
                 {[](Operator op) { return op.activation() == Activation::SIGN_BIT; },
                  "lacks the activation SIGN_BIT"}},
      .versions = &versions};
  return table;
}

}  // namespace shaper
