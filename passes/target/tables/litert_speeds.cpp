// How long LiteRT's kernels take, in nanoseconds on one core. `./dev bench --only=kernels` times
// each row beside its estimate, and docs/performance.md names the machine.

#include "passes/target/speed/speeds.h"
#include "passes/target/tables/common_limits.h"

namespace shaper::speed {
namespace {

using enum OpCode;

/// Reading and writing an element of a tensor that the caches hold.
constexpr double streamed = 0.06;
constexpr double loop_start = 2.5;
constexpr double multiplied = 0.009;
/// The sizes of XNNPACK's depthwise kernels.
constexpr std::array<int64_t, 4> depthwise_taps{3, 4, 9, 25};

bool has_depthwise_kernel(Operator op) {
  return limits::size_of(op.result(), 3) == limits::size_of(op[Role::input], 3) &&
         (op.is(DEPTHWISE_CONV_2D) || limits::size_of(op[Role::filter], 3) == 1) &&
         taps_of(op) <= depthwise_taps.back();
}

Work of_depthwise(Operator op) { return of_taps(op, depthwise_taps); }
Work of_pool(Operator op) { return of_taps(op); }
/// It takes nine taps at a time, and the smallest windows save a third.
Work of_max_pool(Operator op) { return of_taps(op, std::array<int64_t, 4>{6, 9, 18, 27}); }

bool has_small_groups(Operator op) {
  constexpr int64_t many_channels = 16;
  return groups_of(op) > 1 && (op.is(DEPTHWISE_CONV_2D) ||
                               limits::size_of(op[Role::filter], 3).number() < many_channels);
}

bool has_strides(Operator op) {
  const auto& options = op.options<schema::TransposeConvOptions>();
  return options.stride_h() > 1 || options.stride_w() > 1;
}

/// XNNPACK merges the two.
bool pads_for_convolution(Operator pad) {
  const Tensor padded = pad.result();
  if (!padded.has_one_reader()) return false;
  const Operator reader = reader_at(pad, padded.value().uses.front());
  const auto keeps = [&](int64_t axis) {
    return limits::size_of(pad[Role::input], axis) == limits::size_of(padded, axis);
  };
  return (reader.is(CONV_2D) || reader.is(DEPTHWISE_CONV_2D)) && keeps(0) && keeps(3);
}

bool is_power_by_product(Operator op) { return limits::is_square_or_cube(op[Role::right]); }

std::vector<Rate> xnnpack_rates() {
  const when::Test in_integers =
      when::operand(1, {TensorType::INT8, TensorType::UINT8, TensorType::INT4, TensorType::INT2});
  // clang-format off
  return {
      {{ADD, SUB, MUL, DIV, MAXIMUM, MINIMUM, SQUARED_DIFFERENCE, PRELU}, of_broadcast,
       {streamed, loop_start}},
      {{COS, SIN, ELU, EXP, LOG, GELU, LOGISTIC, TANH}, of_results, {0.13}},
      {{SOFTMAX}, of_rows, {0.14, 16}},
      {{MEAN, SUM, REDUCE_MAX, REDUCE_MIN}, of_reduction, {0.03, loop_start}},

      // It leaves out a copy between two of its own operators.
      {{RESHAPE}, of_results, {0.02}},
      {{SLICE, STRIDED_SLICE, CONCATENATION, SPLIT}, of_copy, {streamed, 2}},
      {{PAD}, of_results, {}, pads_for_convolution},
      {{PAD}, of_pad, {streamed, 8}},
      {{TRANSPOSE}, of_transpose, {streamed, 1.5}, keeps_last_axis},
      {{TRANSPOSE}, of_results, {0.6}, [](Operator op) { return uncached_bytes(op) > 0; }},
      {{TRANSPOSE}, of_transpose, {0.03, 0.06}},
      {{RESIZE_BILINEAR}, of_copy, {0.2, 2}},

      {{DEPTHWISE_CONV_2D, CONV_2D}, of_depthwise, {.loops = 0.45, .macs = 0.021}, has_depthwise_kernel},
      {{DEPTHWISE_CONV_2D, CONV_2D}, of_product, {0.03, 1, 0.018}, has_small_groups},
      {{CONV_2D, FULLY_CONNECTED}, of_product, {0.01, 1, 0.003}, in_integers},
      {{CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED}, of_product, {0.03, 1, multiplied}},
      // A computed right side is packed on each run.
      {{BATCH_MATMUL}, of_product, {0.12, 40, multiplied}, when::computed(Role::right)},
      {{BATCH_MATMUL}, of_product, {0.03, 40, multiplied}},
      {{TRANSPOSE_CONV}, of_product, {0.03, 1, 0.035}, has_strides},
      {{TRANSPOSE_CONV}, of_product, {0.03, 1, multiplied}},
      {{MAX_POOL_2D}, of_max_pool, {.loops = 0.45, .macs = 0.038}},
      {{AVERAGE_POOL_2D}, of_pool, {.loops = 0.45, .macs = 0.018}},
  };
  // clang-format on
}

std::vector<Rate> reference_rates() {
  const when::Test on_floats = when::input({TensorType::FLOAT32});
  // clang-format off
  return {
      {{POW}, of_results, {0.2}, is_power_by_product},
      {{POW}, of_results, {3.4}},
      {{ATAN2, FLOOR_MOD, LOCAL_RESPONSE_NORMALIZATION}, of_results, {17}},
      {{FLOOR_DIV}, of_results, {1.2}},
      {{SOFTMAX}, of_rows, {1, 5}},
      {{LOG_SOFTMAX}, of_rows, {1.1, 9}},
      {{L2_NORMALIZATION, CUMSUM, ARG_MAX, ARG_MIN}, of_rows, {0.45, 1}},
      {{MEAN, SUM, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, REDUCE_ALL, REDUCE_ANY}, of_reduction,
       {0.4, 1}},
      {{EQUAL, NOT_EQUAL, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL}, of_broadcast, {0.12, 1}},
      {{SELECT, SELECT_V2, ADD_N}, of_broadcast, {0.3, 1}},
      {{SIGN, RELU_0_TO_1}, of_results, {0.14}, on_floats},
      {{CAST, FILL, ZEROS_LIKE, RESHAPE, SQUEEZE, EXPAND_DIMS, EMBEDDING_LOOKUP}, of_results, {0.05}},

      {{CONCATENATION, SPLIT, SPLIT_V, PACK, UNPACK, SLICE, GATHER, TILE}, of_copy,
       {streamed, loop_start}},
      {{STRIDED_SLICE}, of_strided_copy, {streamed, 2.2}},
      {{GATHER_ND}, of_copy, {streamed, 4.5}},
      {{PAD, PADV2}, of_pad, {streamed, 3}},
      {{RESIZE_NEAREST_NEIGHBOR}, of_copy, {0.04, 10}},
      {{REVERSE_V2, TRANSPOSE, SPACE_TO_BATCH_ND, BATCH_TO_SPACE_ND}, of_results, {0.15}},
      {{BROADCAST_TO}, of_results, {5}},
      {{MIRROR_PAD}, of_results, {7}},

      {{CONV_3D, CONV_2D}, of_unrolled_product, {.elements = 0.35, .macs = multiplied}},
      {{CONV_3D_TRANSPOSE, TRANSPOSE_CONV}, of_unrolled_product, {.macs = 0.06}},
      {{FULLY_CONNECTED, BATCH_MATMUL, DEPTHWISE_CONV_2D}, of_unrolled_product, {.macs = 0.05}},
      {{MAX_POOL_2D, AVERAGE_POOL_2D, L2_POOL_2D}, of_pool, {.macs = 0.45}},
  };
  // clang-format on
}

}  // namespace

const Speeds& litert_speeds() {
  static const Speeds speeds{.delegate = xnnpack_table(),
                             .delegated = {.rates = xnnpack_rates(),
                                           .otherwise = {{}, of_results, {0.05}},
                                           .nanoseconds_per_call = 25},
                             .reference = {.rates = reference_rates(),
                                           .otherwise = {{}, of_results, {1}},
                                           .nanoseconds_per_call = 40},
                             .nanoseconds_per_uncached_byte = 0.04,
                             .most_depthwise_taps = depthwise_taps.back()};
  return speeds;
}

}  // namespace shaper::speed
