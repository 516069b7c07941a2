// FLOAT32 operators with a sliding window, in terms of those that every runtime has.

#include "passes/edit/activations.h"
#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

using enum OpCode;

/// For each tap of the filter in time, the frames that it meets: [batch * steps, h, w, channels].
Tensors frames_of_each_tap(Patch& patch, Operator conv) {
  const auto& options = conv.options<schema::Conv3DOptions>();
  const Dims dims = conv[Role::input].dims();
  const int64_t taps = require_number(conv[Role::filter].dims()[0]);
  const int64_t steps = require_number(conv.result().dims()[1]);
  const int64_t span =
      (steps - 1) * options.stride_d() + (taps - 1) * options.dilation_d_factor() + 1;
  const int64_t padding = std::max<int64_t>(span - require_number(dims[1]), 0);
  Tensor frames = patch.reshape(conv[Role::input], {dims[0], dims[1], product(part(dims, 2))});
  if (padding > 0) {
    const Numbers borders{0, 0, padding / 2, padding - padding / 2, 0, 0};
    frames = patch.op(PAD, {frames, patch.int32s({3, 2}, borders)});
  }
  Tensors met;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Numbers times = sequence(steps, tap * options.dilation_d_factor(), options.stride_d());
    met.push_back(
        patch.reshape(patch.gather(frames, 1, times), Dims{dims[0] * steps} + part(dims, 2)));
  }
  return met;
}

}  // namespace

// SQRT(AVERAGE_POOL_2D(x * x)). Neither pool counts the padding.
void l2_pool(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  if (!is_for_runtime(patch) || !x.is_float()) return;
  const auto activation = operator_of(op.activation());
  require(activation || op.activation() == Activation::NONE);
  const Record plain = patch.with_option(op, "fused_activation_function", 0);
  const Tensor root = patch.op(SQRT, {patch.op(AVERAGE_POOL_2D, {patch.op(MUL, {x, x})}, plain)});
  patch.replace(op, {activation ? patch.op(*activation, {root}) : root});
}

// x * POW(bias + alpha * sum, -beta). The sum of squares over a window of channels is a CONV_2D on
// an image that has the channels as its width.
void local_response_normalization(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  const auto& options = op.options<schema::LocalResponseNormalizationOptions>();
  if (!is_for_runtime(patch) || !x.is_float() || x.rank() == 0 || options.radius() < 0) return;
  const int64_t channels = require_number(x.dims().back());
  const int64_t width = 2 * std::min<int64_t>(options.radius(), channels - 1) + 1;
  constexpr int64_t widest = int64_t{1} << 16;
  require(width <= widest);
  const Tensor image = patch.reshape(x, {1, product(part(x.dims(), 0, x.rank() - 1)), channels, 1});
  const Tensor filter =
      patch.floats({1, 1, width, 1}, std::vector(static_cast<size_t>(width), options.alpha()));
  const Tensor base = patch.op(
      CONV_2D,
      {patch.op(MUL, {image, image}), filter, patch.floats({1}, std::array{options.bias()})},
      patch.make(schema::CreateConv2DOptions, schema::Padding::SAME, 1, 1, Activation::NONE, 1, 1,
                 TensorType::FLOAT32));
  patch.replace(op, {patch.op(MUL, {image, patch.op(POW, {base, patch.scalar(-options.beta())})})});
}

// The frames that one step reads are joined along the channels, and the steps become the batch.
void conv_3d(Patch& patch, Operator op) {
  const Tensor filter = op[Role::filter];
  if (!is_for_runtime(patch) || !op[Role::input].is_float() || !filter.is_float()) return;
  const Dims sizes = filter.dims();  // Time, height, width, inputs and outputs.
  constexpr int64_t most_taps = 256;
  require(require_number(sizes[0]) <= most_taps,
          fmt::format("it spans more than {} frames", most_taps));
  const auto& options = op.options<schema::Conv3DOptions>();
  Tensors operands{patch.concatenate(frames_of_each_tap(patch, op), 3),
                   patch.reshape(patch.transpose(filter, Order{4, 1, 2, 0, 3}),
                                 {sizes[4], sizes[1], sizes[2], sizes[0] * sizes[3]})};
  if (op[Role::bias]) operands.push_back(op[Role::bias]);
  patch.replace(
      op, {patch.op(CONV_2D, operands,
                    patch.make(schema::CreateConv2DOptions, options.padding(), options.stride_w(),
                               options.stride_h(), op.activation(), options.dilation_w_factor(),
                               options.dilation_h_factor(), TensorType::FLOAT32))});
}

}  // namespace shaper::lower
