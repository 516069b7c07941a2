// CMSIS-NN picks a routine by a layer's sizes and the core's instructions, and each routine has its
// own buffer.

#include "passes/memory/cmsis_nn_needs.h"

#include <algorithm>

#include "ir/tensor/quantization.h"

namespace shaper::memory {
namespace {

/// How many channels the depthwise routine for Helium takes at a time.
constexpr uint64_t helium_channel_block = 124;
/// Above so many input channels, a transposed convolution runs as a plain one.
constexpr uint64_t most_channels_for_scattering = 16;

/// A window along one axis.
struct Sweep {
  uint64_t input = 0;
  uint64_t taps = 0;
  uint64_t output = 0;
  uint64_t stride = 1;
  uint64_t dilation = 1;

  /// Before the first element.
  [[nodiscard]] uint64_t padding() const {
    const uint64_t covered = (output - 1) * stride + (taps - 1) * dilation + 1;
    return (std::max(covered, input) - input) / 2;
  }
};

struct Convolution {
  Sweep rows;
  Sweep columns;
  uint64_t depth = 0;  ///< Of the input.
  bool is_grouped = false;

  [[nodiscard]] uint64_t taps() const { return rows.taps * columns.taps; }
  [[nodiscard]] bool is_dilated() const { return rows.dilation != 1 || columns.dilation != 1; }
  [[nodiscard]] bool is_strided() const { return rows.stride != 1 || columns.stride != 1; }
  [[nodiscard]] bool is_pointwise() const { return taps() == 1 && !is_dilated() && !is_grouped; }
  [[nodiscard]] bool is_one_row() const {
    return rows.input == 1 && rows.taps == 1 && columns.dilation == 1 && !is_grouped &&
           columns.stride * depth % 4 == 0;
  }
};

uint64_t at_least_one(int32_t option) { return static_cast<uint64_t>(std::max(option, 1)); }

template <class Options>
Convolution convolution_of(Operator op) {
  const auto sweep = [&](size_t axis, int32_t stride, int32_t dilation) {
    return Sweep{size_along(op[Role::input], axis), size_along(op[Role::filter], axis),
                 size_along(op.result(), axis), at_least_one(stride), at_least_one(dilation)};
  };
  const auto& options = op.options<Options>();
  const uint64_t depth = size_along(op[Role::input], 3);
  return {.rows = sweep(1, options.stride_h(), options.dilation_h_factor()),
          .columns = sweep(2, options.stride_w(), options.dilation_w_factor()),
          .depth = depth,
          .is_grouped = op.is(OpCode::CONV_2D) && size_along(op[Role::filter], 3) != depth};
}

/// For the INT8 elements under a window: two copies in INT16, or with Helium four as they are.
uint64_t column_buffer(uint64_t elements, Flavor flavor) {
  return 4 * round_up(elements, flavor == Flavor::cmsis_helium ? 16 : 4);
}

/// Helium copies only the padded ends of a single row, unless those meet.
uint64_t helium_row_buffer(const Convolution& layer) {
  const Sweep& sweep = layer.columns;
  const auto stride = static_cast<int64_t>(sweep.stride);
  const auto outputs = static_cast<int64_t>(sweep.output);
  const auto taps = static_cast<int64_t>(sweep.taps);
  const auto padding = static_cast<int64_t>(sweep.padding());
  const int64_t odd = ((outputs - 1) * stride + taps - static_cast<int64_t>(sweep.input)) % 2;
  const auto outputs_over = [&](int64_t padded) {
    return padded == 0 ? 0 : std::max<int64_t>(1, (padded + stride - 1) / stride);
  };
  const int64_t right = outputs_over(padding + odd);
  if (outputs_over(padding) + right > outputs)
    return column_buffer(layer.taps() * layer.depth, Flavor::cmsis_helium);
  const int64_t places = taps + std::max(padding, (odd == 0 ? padding : right) - 1);
  return static_cast<uint64_t>(places) * layer.depth;
}

uint64_t pointwise_buffer(uint64_t depth, Flavor flavor) {
  return flavor == Flavor::cmsis_dsp_by_arm_compiler ? 2 * sizeof(int16_t) * depth : 0;
}

uint64_t int8_conv_buffer(const Convolution& layer, Flavor flavor) {
  if (layer.is_pointwise()) return layer.is_strided() ? 0 : pointwise_buffer(layer.depth, flavor);
  if (flavor == Flavor::cmsis_helium && layer.is_one_row()) return helium_row_buffer(layer);
  return column_buffer(layer.taps() * layer.depth, flavor);
}

/// The runtime asks for the size that INT8 weights need, even for INT4 ones.
uint64_t conv_buffer(Operator op, Flavor flavor) {
  const Convolution layer = convolution_of<schema::Conv2DOptions>(op);
  if (op[Role::input].type() == TensorType::INT8) return int8_conv_buffer(layer, flavor);
  const uint64_t elements = layer.taps() * layer.depth;
  return sizeof(int16_t) *
         (flavor == Flavor::cmsis_helium ? 4 * round_up(elements, 8) : 2 * elements);
}

uint64_t depthwise_buffer(Operator op, Flavor flavor) {
  if (op[Role::input].type() != TensorType::INT8) return 0;
  const Convolution layer = convolution_of<schema::DepthwiseConv2DOptions>(op);
  const uint64_t filters = size_along(op.result(), 3);
  const bool is_packed = op[Role::filter].type() == TensorType::INT4;
  const bool has_helium = flavor == Flavor::cmsis_helium;
  // It runs as a plain convolution, on a transposed copy of its filter.
  if (has_helium && !is_packed && layer.depth == 1 && filters > 1)
    return int8_conv_buffer(layer, flavor) + layer.taps() * filters;
  if (layer.depth != filters || size_along(op.result(), 0) != 1 || layer.is_dilated()) return 0;
  if (has_helium) return 4 * helium_channel_block * layer.taps();
  const bool is_three_by_three = layer.rows.taps == 3 && layer.columns.taps == 3;
  if (!is_packed && (is_three_by_three || flavor == Flavor::cmsis_plain)) return 0;
  return sizeof(int16_t) * layer.depth * layer.taps();
}

std::vector<uint64_t> transpose_conv_buffers(Operator op, Flavor flavor) {
  const auto& options = op.options<schema::TransposeConvOptions>();
  const uint64_t stride_h = at_least_one(options.stride_h());
  const uint64_t stride_w = at_least_one(options.stride_w());
  const Tensor filter = op[Role::filter];
  const uint64_t depth = size_along(op[Role::input], 3);
  if (stride_h <= 2 && stride_w <= 2 && depth > most_channels_for_scattering) {
    const uint64_t taps = size_along(filter, 1) * size_along(filter, 2);
    return {column_buffer(taps * depth, flavor), elements_in(filter)};
  }
  // CMSIS-NN does take the vertical stride for both.
  const uint64_t width =
      (size_along(op[Role::input], 2) - 1) * stride_w + std::max(size_along(filter, 2), stride_h);
  const uint64_t height = std::max(size_along(filter, 1), stride_h);
  return {sizeof(int32_t) * width * height * size_along(op.result(), 3), 0};
}

void request(uint64_t bytes, KernelNeeds& needs) {
  if (bytes > 0) needs.scratch.push_back(bytes);
}

void adapt_fully_connected(Operator op, Flavor flavor, KernelNeeds& needs) {
  const Tensor weights = op[Role::weights];
  needs.scratch.clear();
  if (op[Role::input].type() != TensorType::INT8 || weights.type() == TensorType::INT4) return;
  const uint64_t units = size_along(op.result(), op.result().rank() - 1);
  const uint64_t depth = size_along(weights, weights.rank() - 1);
  // It runs as a pointwise convolution, which wants a multiplier and a shift for each channel.
  if (op.result().rank() > 2 && depth % 4 == 0) {
    if (!Quantization(weights.value()).is_per_axis()) request(2 * sizeof(int32_t) * units, needs);
    return request(pointwise_buffer(depth, flavor), needs);
  }
  if (flavor != Flavor::cmsis_helium) return;
  // The sums of the weights' rows.
  const Tensor bias = op[Role::bias];
  const bool are_constant = weights.is_plain_constant() && (!bias || bias.is_plain_constant());
  are_constant ? needs.keep(sizeof(int32_t) * units) : request(sizeof(int32_t) * units, needs);
}

/// It keeps the sums of the rows of all eight arrays of weights, and needs one buffer less.
void adapt_lstm(Operator op, KernelNeeds& needs) {
  const Tensor state = op[Role::cell_state];
  const uint64_t sum_bytes = sizeof(int32_t) * byte_width(op[Role::input].type());
  needs.keep(sum_bytes * size_along(state, state.rank() - 1), 8);
  needs.scratch.pop_back();
}

}  // namespace

void adapt_to_cmsis_nn(Operator op, Flavor flavor, KernelNeeds& needs) {
  using enum OpCode;
  const Tensor data = op.is(BATCH_MATMUL) ? op[Role::left] : op[Role::input];
  const bool is_int8 = data.type() == TensorType::INT8;
  if (!is_int8 && data.type() != TensorType::INT16) return;
  const bool has_helium = flavor == Flavor::cmsis_helium;
  const uint64_t channel_sums = sizeof(int32_t) * size_along(op.result(), op.result().rank() - 1);
  switch (op.code()) {
    case CONV_2D: needs.scratch.clear(); return request(conv_buffer(op, flavor), needs);
    case DEPTHWISE_CONV_2D:
      needs.scratch.clear();
      return request(depthwise_buffer(op, flavor), needs);
    case TRANSPOSE_CONV:
      if (is_int8) needs.scratch = transpose_conv_buffers(op, flavor);
      return;
    case FULLY_CONNECTED: return adapt_fully_connected(op, flavor, needs);
    case BATCH_MATMUL: return request(has_helium && is_int8 ? channel_sums : 0, needs);
    case AVERAGE_POOL_2D:
      return request(has_helium || flavor == Flavor::cmsis_plain ? 0 : channel_sums, needs);
    case SVDF:
      return needs.keep(has_helium ? sizeof(int32_t) * size_along(op[Role::feature_weights], 0)
                                   : 0);
    case UNIDIRECTIONAL_SEQUENCE_LSTM: return adapt_lstm(op, needs);
    default: return;
  }
}

}  // namespace shaper::memory
