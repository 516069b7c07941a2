// Sums of products. They are added up as doubles, since runtimes differ in their order anyway.

#include <algorithm>

#include "passes/evaluate/kernels.h"
#include "passes/evaluate/slide.h"
#include "passes/infer/values/view.h"

namespace shaper::kernels {
namespace {

Index sizes_of(Tensor tensor) { return View(nullptr, *tensor.shape()).sizes(); }

struct LinearOperands {
  std::vector<float> input;
  std::vector<float> weights;
  std::vector<float> bias;

  static std::optional<LinearOperands> of(Operator op, Role weights_role, int64_t channels) {
    auto input = op[Role::input].floats();
    auto weights = op[weights_role].floats();
    auto bias = op[Role::bias] ? op[Role::bias].floats() : std::vector<float>{};
    if (!input || !weights || !bias || (!bias->empty() && std::ssize(*bias) != channels))
      return std::nullopt;
    return LinearOperands{std::move(*input), std::move(*weights), std::move(*bias)};
  }

  [[nodiscard]] double start(int64_t channel) const {
    return bias.empty() ? 0 : bias[static_cast<size_t>(channel)];
  }
  [[nodiscard]] double product(int64_t in_input, int64_t in_weights) const {
    return double{input[static_cast<size_t>(in_input)]} * weights[static_cast<size_t>(in_weights)];
  }
};

}  // namespace

std::optional<std::vector<float>> fully_connected(Operator op) {
  const Index weights = sizes_of(op[Role::weights]);
  const int64_t units = weights[0];
  const int64_t depth = weights[1];
  const auto format = op.options<schema::FullyConnectedOptions>().weights_format();
  if (depth == 0 || format != schema::FullyConnectedOptionsWeightsFormat::DEFAULT)
    return std::nullopt;
  const auto operands = LinearOperands::of(op, Role::weights, units);
  if (!operands) return std::nullopt;

  std::vector<float> result;
  for (int64_t row = 0; row < std::ssize(operands->input) / depth; ++row) {
    for (int64_t unit = 0; unit < units; ++unit) {
      double sum = operands->start(unit);
      for (int64_t i = 0; i < depth; ++i)
        sum += operands->product(row * depth + i, unit * depth + i);
      result.push_back(static_cast<float>(sum));
    }
  }
  return result;
}

std::optional<std::vector<float>> depthwise_conv(Operator op) {
  const Index input = sizes_of(op[Role::input]);
  const Index filter = sizes_of(op[Role::filter]);
  const Index output = sizes_of(op.result());
  const int64_t channels = input[3];
  const int64_t filters = filter[3];
  if (channels == 0 || filter[0] != 1 || std::ranges::count(filter, 0) > 0) return std::nullopt;
  const auto operands = LinearOperands::of(op, Role::filter, filters);
  if (!operands) return std::nullopt;

  const auto& options = op.options<schema::DepthwiseConv2DOptions>();
  const Slide rows{input[1], filter[1], output[1], options.stride_h(), options.dilation_h_factor()};
  const Slide columns{input[2], filter[2], output[2], options.stride_w(),
                      options.dilation_w_factor()};
  std::vector<float> result;
  for_each_index(output, [&](const Index& at) {
    const int64_t channel = at[3] / (filters / channels);
    double sum = operands->start(at[3]);
    for (int64_t i = 0; i < rows.taps; ++i) {
      const int64_t y = rows.place(at[1], i);
      for (int64_t j = 0; rows.is_inside(y) && j < columns.taps; ++j) {
        const int64_t x = columns.place(at[2], j);
        if (!columns.is_inside(x)) continue;
        sum += operands->product(((at[0] * rows.size + y) * columns.size + x) * channels + channel,
                                 (i * columns.taps + j) * filters + at[3]);
      }
    }
    result.push_back(static_cast<float>(sum));
  });
  return result;
}

}  // namespace shaper::kernels
