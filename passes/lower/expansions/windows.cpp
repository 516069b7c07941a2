// FLOAT32 operators with a sliding window, in terms of those that every runtime has.

#include <ranges>

#include "passes/edit/activations.h"
#include "passes/lower/expansions/places.h"

namespace shaper::lower {
namespace {

using enum OpCode;

/// The first of the three axes of a 3-D convolution.
struct TimeAxis {
  explicit TimeAxis(Operator conv)
      : frames(require_places(conv[Role::input].dims()[1])),
        steps(require_places(conv.result().dims()[1])),
        taps(require_number(conv[Role::filter].dims()[0])),
        stride(conv.options<schema::Conv3DOptions>().stride_d()),
        dilation(conv.options<schema::Conv3DOptions>().dilation_d_factor()),
        is_transposed(conv.is(CONV_3D_TRANSPOSE)) {
    constexpr int64_t most_taps = 256;
    require(taps <= most_taps, fmt::format("it spans more than {} frames", most_taps));
    require(stride > 0 && dilation > 0);
    require_places(steps * taps);
  }

  /// The frame of the input that a tap meets at a step of the result, or `frames` for none.
  [[nodiscard]] int64_t frame_at(int64_t step, int64_t tap) const {
    const auto [windows, length] =
        is_transposed ? std::pair(frames, steps) : std::pair(steps, frames);
    const int64_t span = (windows - 1) * stride + (taps - 1) * dilation + 1;
    const int64_t offset = tap * dilation - std::max<int64_t>(span - length, 0) / 2;
    if (is_transposed && (step - offset) % stride != 0) return frames;
    const int64_t frame = is_transposed ? (step - offset) / stride : step * stride + offset;
    return 0 <= frame && frame < frames ? frame : frames;
  }

  int64_t frames, steps, taps, stride, dilation;
  bool is_transposed;
};

/// The frames that each step reads, as its channels: [batch * steps, h, w, taps * channels].
Tensor joined_frames(Patch& patch, Operator conv) {
  const TimeAxis time(conv);
  std::vector<Numbers> sources(static_cast<size_t>(time.taps));
  for (size_t tap = 0; tap < sources.size(); ++tap) {
    for (int64_t step = 0; step < time.steps; ++step)
      sources[tap].push_back(time.frame_at(step, static_cast<int64_t>(tap)));
  }
  const Dims dims = conv[Role::input].dims();
  Tensor frames = patch.reshape(conv[Role::input], {dims[0], dims[1], product(part(dims, 2))});
  if (std::ranges::max(std::views::join(sources)) == time.frames)
    frames = padded(patch, frames, {0, 0, 0, 1, 0, 0});
  Tensors met;
  for (const Numbers& each : sources) {
    met.push_back(
        patch.reshape(patch.gather(frames, 1, each), Dims{dims[0] * time.steps} + part(dims, 2)));
  }
  return patch.concatenate(met, 3);
}

/// The filter for those. `order` gives its axes as outputs, height, width, time and inputs.
Tensor joined_filter(Patch& patch, Operator conv, const Order& order) {
  const Tensor filter = patch.transpose(conv[Role::filter], order);
  const Dims dims = filter.dims();
  return patch.reshape(filter, part(dims, 0, 3) + Dims{dims[3] * dims[4]});
}

bool can_join_frames(const Patch& patch, Operator conv) {
  return is_for_runtime(patch) && conv[Role::input].is_float() && conv[Role::filter].is_float();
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
  if (!can_join_frames(patch, op)) return;
  const auto& options = op.options<schema::Conv3DOptions>();
  Tensors operands{joined_frames(patch, op), joined_filter(patch, op, {4, 1, 2, 0, 3})};
  if (op[Role::bias]) operands.push_back(op[Role::bias]);
  patch.replace(
      op, {patch.op(CONV_2D, operands,
                    patch.make(schema::CreateConv2DOptions, options.padding(), options.stride_w(),
                               options.stride_h(), op.activation(), options.dilation_w_factor(),
                               options.dilation_h_factor(), TensorType::FLOAT32))});
}

// Likewise. A tap that falls between two frames of the input reads a frame of zeros.
void conv_3d_transpose(Patch& patch, Operator op) {
  if (!can_join_frames(patch, op)) return;
  const auto& options = op.options<schema::Conv3DOptions>();
  require(options.dilation_h_factor() == 1 && options.dilation_w_factor() == 1,
          "it is dilated in height or width");
  const Dims dims = op.result().dims();
  const Tensor sizes = patch.list(Dims{require_number(dims[0] * dims[1])} + part(dims, 2));
  Tensors operands{sizes, joined_filter(patch, op, {3, 1, 2, 0, 4}), joined_frames(patch, op)};
  if (op[Role::bias]) operands.push_back(op[Role::bias]);
  const Record planar =
      patch.make(schema::CreateTransposeConvOptions, options.padding(), options.stride_w(),
                 options.stride_h(), op.activation(), TensorType::FLOAT32);
  patch.replace(op, {patch.op(TRANSPOSE_CONV, operands, planar)});
}

}  // namespace shaper::lower
