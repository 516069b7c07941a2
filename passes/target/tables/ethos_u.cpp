// What Vela 5.2 places on an Ethos-U55 or U65, after its report of supported operators. The bounds
// on the values of weights and biases are left out, since checking them would read every weight.

#include "ir/tensor/quantization.h"
#include "passes/target/tables/common_limits.h"

namespace shaper {
namespace {

constexpr int64_t ethos_longest_axis = 65536;

int64_t ethos_option(Operator op, std::string_view name) {
  return op.node().options.scalar(name, 1);
}

/// 0 if it is not a number, which the limit on shapes reports.
int64_t ethos_size(Tensor tensor, int64_t axis) {
  return limits::size_of(tensor, axis).number().value_or(0);
}

bool ethos_is_padded(Operator op) {
  return ethos_option(op, "padding") == static_cast<int64_t>(schema::Padding::SAME);
}

bool ethos_has_long_stride(Operator op) {
  return std::max(ethos_option(op, "stride_h"), ethos_option(op, "stride_w")) > 3;
}

bool ethos_is_dilated(Operator op) {
  return ethos_option(op, "dilation_h_factor") * ethos_option(op, "dilation_w_factor") > 1;
}

bool ethos_has_large_window(Operator op) {
  const int64_t height = ethos_option(op, "filter_height");
  const int64_t width = ethos_option(op, "filter_width");
  if (op.is(OpCode::AVERAGE_POOL_2D) && ethos_is_padded(op)) return std::max(height, width) > 8;
  return height > 256 || height * width > ethos_longest_axis;
}

bool ethos_takes_transposed_strides(Operator op) {
  const int64_t down = ethos_option(op, "stride_h");
  const int64_t across = ethos_option(op, "stride_w");
  if (std::max(down, across) > 2) return false;
  const int64_t unstrided = down == 1 ? 1 : 2;
  return down == across ||
         ethos_size(op[Role::input], unstrided) * ethos_size(op[Role::filter], unstrided) == 1;
}

bool ethos_takes_transposed_sizes(Operator op) {
  const auto fits = [&](int64_t axis, int64_t stride) {
    const int64_t overhang =
        ethos_is_padded(op) ? 0 : std::max<int64_t>(ethos_size(op[Role::filter], axis) - stride, 0);
    return ethos_size(op.result(), axis) == ethos_size(op[Role::input], axis) * stride + overhang;
  };
  return fits(1, ethos_option(op, "stride_h")) && fits(2, ethos_option(op, "stride_w"));
}

bool ethos_takes_steps(Operator op) {
  const auto strides = op[Role::strides].numbers().value_or(std::vector<int64_t>{});
  const auto rank = static_cast<int64_t>(op[Role::input].rank());
  for (int64_t axis = 0; axis < std::ssize(strides); ++axis) {
    const int64_t stride = strides[static_cast<size_t>(axis)];
    if (stride < 0 || (stride > 1 && axis != rank - 2 && axis != rank - 3)) return false;
  }
  return true;
}

bool ethos_has_batch(Operator op) {
  const Dims& dims = when::dims(op[Role::input]);
  return dims.size() > 3 && product(part(dims, 0, dims.size() - 3)) != 1;
}

bool ethos_has_scalar(Operator op) {
  return op.result().rank() == 0 || limits::any_operand(op, [&](Tensor operand) {
           return operand.rank() == 0 && !is_constant(op.module(), operand.value());
         });
}

bool ethos_has_empty_operand(const Subgraph& subgraph) {
  return std::ranges::any_of(subgraph.module[subgraph.id].values(), [](const Value& value) {
    return !value.is_computed() && !value.uses.empty() && element_count(value.fact.shape) == 0;
  });
}

bool ethos_has_flags_at_edge(const Subgraph& subgraph) {
  return subgraph.id.index() == 0 &&
         std::ranges::any_of(subgraph.module[subgraph.id].values(), [](const Value& value) {
           return value.fact.type == TensorType::BOOL && (value.is_input || value.is_output());
         });
}

bool ethos_takes_resize(Operator op) {
  const Tensor from = op[Role::input];
  if (ethos_size(from, 1) * ethos_size(from, 2) == 1 || same_shape(from, op.result())) return true;
  const int64_t corner = ethos_option(op, "align_corners");
  const bool only_doubles =
      op.is(OpCode::RESIZE_BILINEAR) && ethos_option(op, "half_pixel_centers") != 0;
  return std::ranges::any_of(std::array{2, 4, 8}, [&](int64_t factor) {
    const auto fits = [&](int64_t axis) {
      const int64_t before = ethos_size(from, axis);
      const int64_t after = ethos_size(op.result(), axis);
      return before * after == 1 || after - corner == (before - corner) * factor;
    };
    return (factor == 2 || !only_doubles) && fits(1) && fits(2);
  });
}

bool ethos_takes_mean(Operator op) {
  const Tensor from = op[Role::input];
  const auto rank = static_cast<int64_t>(from.rank());
  if (rank > 4) return true;
  if (rank == 4 && ethos_size(from, 0) != 1) return false;
  const bool is_flat = rank < 3 || ethos_size(from, -1) == 1 || ethos_size(from, -2) == 1 ||
                       ethos_size(from, -3) == 1;
  return std::ranges::all_of(op[Role::axes].numbers().value_or(std::vector<int64_t>{}),
                             [&](int64_t axis) {
                               const bool is_last = axis == -1 || axis == rank - 1;
                               return ethos_size(from, axis) <= 4096 && (is_flat || !is_last);
                             });
}

bool ethos_takes_arg_max(Operator op) {
  const Dims axis = op[Role::axis].integers().value_or(Dims{});
  const auto last = static_cast<int64_t>(op[Role::input].rank()) - 1;
  return (axis == Dims{Dim(-1)} || axis == Dims{Dim(last)}) &&
         ethos_size(op[Role::input], -1) <= 127;
}

bool ethos_has_large_softmax(Operator op) {
  return ethos_size(op.result(), -2) * ethos_size(op.result(), -3) >= ethos_longest_axis;
}

bool ethos_lacks_scale(Operator op) {
  using enum OpCode;
  constexpr std::array exempt{ARG_MAX, EXPAND_DIMS, MIRROR_PAD, PAD, PADV2, QUANTIZE, TRANSPOSE};
  const auto has_one_scale = [](Tensor tensor) {
    return Quantization(tensor.value()).is_per_tensor();
  };
  return !op.is(CUSTOM) && std::ranges::count(exempt, op.code()) == 0 &&
         !(has_one_scale(data_of(op)) && has_one_scale(op.result()));
}

std::vector<Kernels> ethos_kernels() {
  using enum OpCode;
  using enum TensorType;
  using namespace when;
  using namespace limits;
  const Types narrow{INT8, UINT8, INT16};
  const Types wide{INT8, UINT8, INT16, INT32};
  const Limit byte_weights{unless(operand(1, {INT8, UINT8, INT4})), "needs 8-bit weights"};
  const Limit no_nibbles = wrong({weights(INT4), "crashes on INT4 weights"});
  const Limit constant_filter{computed(Role::filter), "needs a constant filter"};
  const Limit constant_bias{computed(Role::bias), "needs a constant bias"};
  const Limit stride{Test(ethos_has_long_stride) && either(ethos_is_padded, ethos_is_dilated),
                     "takes a stride above 3 only without padding and dilation"};
  const Limit one_image = wrong({ethos_has_batch, "stops with an error at a batch above 1"});
  return {
      {{CONV_2D}, narrow, 4, {byte_weights, no_nibbles, constant_filter, constant_bias, stride}},
      {{DEPTHWISE_CONV_2D},
       narrow,
       4,
       {byte_weights,
        no_nibbles,
        wrong(constant_filter),
        constant_bias,
        {ethos_has_long_stride, "takes strides up to 3"}}},
      {{TRANSPOSE_CONV},
       narrow,
       4,
       {byte_weights,
        no_nibbles,
        wrong(constant_filter),
        constant_bias,
        {unless(ethos_takes_transposed_sizes),
         "needs an output of the input's size times the stride, plus the overhang of a VALID "
         "filter"},
        {unless(ethos_takes_transposed_strides), "takes strides of 1 or 2, equal on an image"}}},
      {{FULLY_CONNECTED},
       narrow,
       max_rank,
       {byte_weights,
        no_nibbles,
        constant_bias,
        {computed(Role::weights) && unless(input({INT8})), "needs INT8 for computed weights"}}},
      {{BATCH_MATMUL}, {INT8}},
      {{AVERAGE_POOL_2D, MAX_POOL_2D},
       narrow,
       4,
       {stride,
        {ethos_has_large_window,
         "takes windows up to 256 by 256, or 8 by 8 for a padded average"}}},
      {{RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR},
       narrow,
       4,
       {{unless(ethos_takes_resize),
         "enlarges both axes by 2, 4 or 8, and bilinearly with half_pixel_centers by 2 only"},
        one_image}},
      {{UNIDIRECTIONAL_SEQUENCE_LSTM}, narrow, 3, {plain_lstm()}},
      {{SOFTMAX}, narrow, max_rank, {{ethos_has_large_softmax, "takes fewer than 65536 rows"}}},
      {{MEAN},
       narrow,
       max_rank,
       {wrong({rank_above(4), "may crash above rank 4"}),
        {unless(ethos_takes_mean),
         "needs a batch of 1 and axes up to 4096 long, and averages channels only in one row or "
         "column"}}},
      {{ARG_MAX},
       narrow,
       max_rank,
       {{unless(ethos_takes_arg_max), "searches only a last axis up to 127 long"}, one_image}},
      {{MAXIMUM, MINIMUM}, narrow, max_rank, {one_scale()}},
      {{ADD, SUB, MUL, NEG, SUM, MIRROR_PAD}, wide},
      {{RESHAPE, SQUEEZE, EXPAND_DIMS}, wide, max_rank, {wrong(one_scale())}},
      {{TRANSPOSE}, wide, 8},
      {{ABS, EXP, HARD_SWISH, LEAKY_RELU, LOGISTIC, QUANTIZE, RELU, RELU6, RELU_0_TO_1,
        RELU_N1_TO_1, SQUARED_DIFFERENCE, TANH, REDUCE_MAX, REDUCE_MIN},
       narrow},
      {{PRELU},
       narrow,
       max_rank,
       {wrong({input({INT16}) && operand(Role::alpha, {INT8}),
               "stops with an error at INT8 slopes for INT16 data"})}},
      {{ELU}, {INT8}},
      {{GELU}, {INT8, UINT8}},
      {{LOG, RSQRT}, {INT8, INT16}},
      {{CONCATENATION, PACK, UNPACK, PAD, PADV2, SLICE, SPLIT, TILE}, narrow},
      {{SPLIT_V}, narrow, max_rank, {wrong(int32_parameters())}},
      {{STRIDED_SLICE},
       narrow,
       max_rank,
       {{unless(ethos_takes_steps), "steps only forwards, along the height and width"}}},
      {.codes = {CUSTOM}, .custom_names = {"ethos-u"}},
  };
}

}  // namespace

const TargetTable& ethos_u_table() {
  static const TargetTable table{
      .name = "ethos-u",
      .summary = "Arm's Ethos-U55 and U65, through Vela 5.2. TFLite Micro runs what they leave.",
      .fallback = &micro_table(),
      .renumbers_tensors = true,
      .kernels = ethos_kernels(),
      .limits = {limits::static_shapes(),
                 limits::constant_parameters(),
                 limits::inline_weights(),
                 {ethos_has_scalar, "takes no computed scalar"},
                 {ethos_lacks_scale, "needs quantised data with one scale"}},
      .subgraph_limits =
          {{ethos_has_flags_at_edge, "stops with an error at a BOOL input or output",
            "cut the model elsewhere, or convert it with integers there"},

           {ethos_has_empty_operand,
            "stops with an error at an empty constant, such as the shape of a scalar",
            "add -O1, or convert the model without it"}},
      .precisions = {Precision::static_int8, Precision::static_int16}};
  return table;
}

}  // namespace shaper
