// Batch norms that follow no linear operator, as in the residual blocks of ResNet V2.

#include <algorithm>
#include <cmath>

#include "passes/evaluate/kernels.h"
#include "passes/rewrite/fusions/fusion.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using namespace fusion;
using enum OpCode;
using Floats = std::vector<float>;

/// How many operators may lie between a batch norm and a convolution that takes part of it.
constexpr int farthest_convolution = 8;

/// A batch norm over the last of four axes, with a scale and a shift for each channel.
struct ImageNorm {
  Tensor input;
  Floats scale;
  Floats shift;
};

std::optional<ImageNorm> image_norm_ending_in(Operator last) {
  const auto norm = batch_norm_ending_in(last);
  const Dims dims = norm ? norm->input.dims() : Dims{};
  const int64_t channels = dims.size() == 4 ? dims[3].number().value_or(0) : 0;
  if (channels <= 0 || channels > most_channels) return std::nullopt;
  const auto spread = [&](Tensor constant) {
    Floats elements = *constant.floats();
    elements.resize(static_cast<size_t>(channels), float{elements[0]});
    return elements;
  };
  return ImageNorm{norm->input, spread(norm->scale), spread(norm->shift)};
}

bool keeps_channels_apart(Operator mean) {
  const auto axes = mean[Role::axes].numbers();
  return axes && mean.options<schema::ReducerOptions>().keep_dims() &&
         std::ranges::none_of(*axes, [](int64_t axis) { return axis == 3 || axis == -1; });
}

/// The convolutions that can scale the channels of `x` in its place; none unless all readers do.
std::vector<Operator> convolutions_reading(Patch& patch, Tensor x, int reach) {
  if (x.value().is_output() || reach == 0) return {};
  std::vector<Operator> found;
  for (const Use use : x.value().uses) {
    const Operator reader = patch.reader(use);
    const Tensor filter = reader[Role::filter];
    std::vector<Operator> more;
    if (use.slot != reader.slot(Role::input)) return {};
    if (reader.is(MEAN) && keeps_channels_apart(reader))
      more = convolutions_reading(patch, reader.result(), reach - 1);
    if (reader.is(CONV_2D) && are_plain_weights(filter) && patch.budget().allows_copy(filter) &&
        filter.shape()->back() == x.shape()->back())
      more = {reader};
    if (more.empty()) return {};
    found.insert(found.end(), more.begin(), more.end());
  }
  return found;
}

/// A constant that is added to an operand of these is added to their result.
bool passes_shifts(Operator op) {
  return (op.is(ADD) || op.is(MAX_POOL_2D)) && op.activation() == Activation::NONE;
}

/// The convolution whose bias shifts the channels of `x`, and nothing else.
Operator convolution_behind(Tensor x, Dim channels, int reach) {
  const Operator op = x.producer();
  const Dims dims = x.dims();
  if (reach == 0 || !x.is_float() || dims.size() != 4 || dims[3] != channels) return {};
  if (op.is(CONV_2D) && op.activation() == Activation::NONE) return op;
  if (!passes_shifts(op)) return {};
  for (const Tensor operand : op.operands()) {
    if (!operand.has_one_reader()) continue;
    if (const Operator found = convolution_behind(operand, channels, reach - 1)) return found;
  }
  return {};
}

/// For a use on a shortcut: the convolution of the other branch, which can take a shift back.
Operator convolution_beside(Patch& patch, Use use, Dim channels) {
  Operator reader = patch.reader(use);
  if (reader.is(MAX_POOL_2D) && passes_shifts(reader) && reader.result().has_one_reader()) {
    use = reader.result().value().uses[0];
    reader = patch.reader(use);
  }
  if (!reader.is(ADD)) return {};
  const Tensor branch = reader.operand(1 - use.slot);
  return branch.has_one_reader() ? convolution_behind(branch, channels, farthest_convolution)
                                 : Operator{};
}

using NewBiases = std::vector<std::pair<Operator, Floats>>;
using NewFilters = std::vector<std::pair<Operator, Bytes>>;

/// The biases that add `shift` to `x` for the batch norm `mul`, and hide it from other readers.
NewBiases shifting_biases(Patch& patch, Operator mul, Tensor x, const Floats& shift) {
  const Dim channels = std::ssize(shift);
  const auto is_large = [](float each) { return std::abs(each) > largest_folded_shift; };
  if (x.value().is_output() || std::ranges::any_of(shift, is_large)) return {};
  NewBiases biases;
  const auto add = [&](Operator conv, float sign) {
    auto bias = conv ? bias_elements(conv[Role::bias], shift.size()) : std::nullopt;
    if (!bias || std::ranges::count(biases, conv, &NewBiases::value_type::first) > 0) return false;
    for (size_t i = 0; i < shift.size(); ++i)
      (*bias)[i] = shifted_bias((*bias)[i], sign * shift[i]).value_or(NAN);
    biases.emplace_back(conv, *bias);
    return all_finite(*bias);
  };
  if (!add(convolution_behind(x, channels, farthest_convolution), 1)) return {};
  for (const Use use : x.value().uses) {
    if (use.node != mul.ref().node && !add(convolution_beside(patch, use, channels), -1)) return {};
  }
  return biases;
}

NewFilters scaling_filters(Patch& patch, Tensor x, const Floats& scale) {
  NewFilters filters;
  for (const Operator conv : convolutions_reading(patch, x, farthest_convolution)) {
    const auto filter = kernels::scaled(patch.module(), conv[Role::filter], scale, 1);
    if (!filter) return {};
    filters.emplace_back(conv, *filter);
  }
  return filters;
}

}  // namespace

// The scale becomes what circle2circle writes. This prepares a model for the rewrite below.
void make_batchnorm_gamma_positive(Patch& patch, Operator op) {
  constexpr float tiny_scale = 1e-10F;
  const auto norm = op.activation() == Activation::RELU ? batch_norm_ending_in(op) : std::nullopt;
  Floats scale = norm ? *norm->scale.floats() : Floats{};
  const auto is_negative = [](float each) { return each < 0; };
  if (std::ranges::none_of(scale, is_negative)) return;
  std::ranges::replace_if(scale, is_negative, tiny_scale);
  const Operator mul = with_constant(op)->input.producer();
  patch.change(mul, {norm->input, patch.floats(*norm->scale.shape(), scale)}, mul.node().options);
}

// RELU(x * scale + shift)  ->  scale * RELU(x + shift / scale), as each scale is positive.
// The scale then goes into the convolutions that follow, and the shift into the one that makes x.
// Either may stay, if the other can go.
void fuse_preactivation_batchnorm(Patch& patch, Operator op) {
  auto norm = op.activation() == Activation::RELU ? image_norm_ending_in(op) : std::nullopt;
  if (!norm) return;
  auto& [x, scale, shift] = *norm;
  std::ranges::transform(shift, scale, shift.begin(), std::divides{});
  if (!all_finite(scale) || !all_finite(shift) || std::ranges::min(scale) <= 0) return;
  const NewBiases biases = shifting_biases(patch, with_constant(op)->input.producer(), x, shift);
  const NewFilters filters = scaling_filters(patch, op.result(), scale);
  if (biases.empty() && filters.empty()) return;

  const Dims channels{std::ssize(scale)};
  for (const auto& [conv, bias] : biases)
    patch.set_operand(conv, Role::bias, patch.floats(channels, bias));
  for (const auto& [conv, filter] : filters) {
    patch.budget().book_copy(conv[Role::filter]);
    patch.set_operand(conv, Role::filter,
                      patch.constant(TensorType::FLOAT32, conv[Role::filter].dims(), filter));
  }
  if (biases.empty()) {
    patch.become(op, ADD, {x, patch.floats(channels, shift)}, op.node().options);
  } else if (filters.empty()) {
    patch.become(op, MUL, {x, patch.floats(channels, scale)},
                 patch.make(schema::CreateMulOptions, Activation::RELU));
  } else {
    patch.become(op, RELU, {x});
  }
}

// x * scale + shift  ->  DEPTHWISE_CONV_2D(x, scale, shift), with a window of one element.
void replace_cw_mul_add_with_depthwise_conv(Patch& patch, Operator op) {
  const auto norm = is_clamp(op.activation()) ? image_norm_ending_in(op) : std::nullopt;
  if (!norm) return;
  const Dim channels = std::ssize(norm->scale);
  patch.become(op, DEPTHWISE_CONV_2D,
               {norm->input, patch.floats({1, 1, 1, channels}, norm->scale),
                patch.floats({channels}, norm->shift)},
               patch.make(schema::CreateDepthwiseConv2DOptions, schema::Padding::SAME, 1, 1, 1,
                          op.activation(), 1, 1));
}

}  // namespace shaper::rewrite
