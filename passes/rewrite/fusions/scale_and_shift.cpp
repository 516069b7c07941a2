// A scale or a shift for each channel, folded into the linear operator before or after it.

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

/// A step before more layers than this stays, since each of them would look at all the others.
constexpr size_t most_layers = 16;
/// Run-time weights can state any number of channels, and a bias would have to hold them all.
constexpr int64_t most_channels = int64_t{1} << 24U;

Role weights_role(Operator linear) {
  return linear.is(FULLY_CONNECTED) ? Role::weights : Role::filter;
}
Tensor weights_of(Operator linear) { return linear[weights_role(linear)]; }

/// New contents for the operands of a linear operator. What is empty stays as it is.
struct Parameters {
  Bytes weights;  ///< Known to be finite.
  Floats bias;

  std::vector<Tensor> operands_for(Rewriter& rewriter, Operator linear) const {
    std::vector<Tensor> operands = linear.operands();
    if (const Shape shape = weights_of(linear).shape(); shape && !weights.empty()) {
      operands[linear.slot(weights_role(linear))] =
          rewriter.constant(TensorType::FLOAT32, *shape, weights);
    }
    if (!bias.empty()) {
      operands.resize(std::max(operands.size(), linear.slot(Role::bias) + 1));
      operands[linear.slot(Role::bias)] = rewriter.floats({std::ssize(bias)}, bias);
    }
    return operands;
  }
};

/// Shuffled weights are not in row-major order.
bool has_plain_weights(Operator linear) {
  return are_plain_weights(weights_of(linear)) &&
         linear.node().options.scalar("weights_format") == 0;
}

// LINEAR(x, w, b) * scale + shift  ->  LINEAR(x, w * scale, b * scale + shift).
// Each output channel has weights and a bias of its own. Nothing else may read what lies between,
// and only `last`, the operator that ends the pattern, may have an activation.
bool fold_after(Rewriter& rewriter, Operator last, OpCode code, const Affine& affine) {
  const Operator linear = affine.input.sole_producer(code);
  if (!linear || linear.activation() != Activation::NONE || linear.node().results.size() != 1)
    return false;
  const Activation activation = last.activation();
  if (activation != Activation::NONE && !(is_clamp(activation) && applies_clamp(linear)))
    return false;
  const Shape shape = affine.input.shape();
  const int64_t count = shape && !shape->empty() ? shape->back().number().value_or(0) : 0;
  if (count <= 0 || count > most_channels || (affine.scale && !has_plain_weights(linear)))
    return false;
  const auto channels = static_cast<size_t>(count);
  const Tensor old_bias = linear[Role::bias];
  auto bias = bias_elements(old_bias, channels);
  if (!bias) return false;

  Parameters folded;
  if (const auto scale = affine.scale.floats()) {
    const Tensor weights = weights_of(linear);
    if (!all_finite(*scale) || !rewriter.budget().spend_on_copy(weights)) return false;
    const auto elements = static_cast<size_t>(element_count(weights.shape()).offset());
    // Output channels are the last axis of a depthwise filter, and the first of the others.
    const auto scaled = kernels::scaled(rewriter.module(), weights, *scale,
                                        code == DEPTHWISE_CONV_2D ? 1 : elements / channels);
    if (!scaled) return false;
    folded.weights = *scaled;
    scale_runs(*bias, *scale, 1);
  }
  if (const auto shift = affine.shift.floats()) {
    for (size_t i = 0; i < channels; ++i) {
      const auto sum = shifted_bias((*bias)[i], (*shift)[i % shift->size()]);
      if (!sum) return false;
      (*bias)[i] = *sum;
    }
  }
  if (old_bias || affine.shift) folded.bias = std::move(*bias);
  if (!all_finite(folded.bias)) return false;

  rewriter.become_copy(last, linear, folded.operands_for(rewriter, linear),
                       with_activation(rewriter, linear, activation));
  return true;
}

/// Folds one MUL or ADD into the `code` before it.
bool fold_step_after(Rewriter& rewriter, Operator op, OpCode code) {
  if (op[Role::left].made_by() != code && op[Role::right].made_by() != code) return false;
  const auto step = channel_step(op, op.code());
  if (!step) return false;
  Affine affine{.input = step->input};
  (op.is(MUL) ? affine.scale : affine.shift) = step->constant;
  return fold_after(rewriter, op, code, affine);
}

/// The length of the rows that a FULLY_CONNECTED with plain weights cuts its input into.
size_t depth_of(Operator layer) {
  const Shape shape = weights_of(layer).shape();
  return shape && shape->size() == 2 ? static_cast<size_t>(shape->back().offset()) : 0;
}

/// The readers of `input`, if all are FULLY_CONNECTED whose rows hold whole periods of a constant.
std::vector<Operator> layers_reading(const Module& module, GraphId graph, Tensor input,
                                     size_t period) {
  if (input.value().is_output() || input.value().uses.size() > most_layers) return {};
  std::vector<Operator> layers;
  for (const Use use : input.value().uses) {
    const Operator layer(module, {graph, use.node});
    const Tensor bias = layer[Role::bias];
    if (!layer.is(FULLY_CONNECTED) || use.slot != layer.slot(Role::input) ||
        !layer.result().is_float() || !has_plain_weights(layer) || depth_of(layer) == 0 ||
        depth_of(layer) % period != 0 || (bias && !bias.is_plain_constant()))
      return {};
    layers.push_back(layer);
  }
  return layers;
}

std::optional<Parameters> with_scaled_input(Rewriter& rewriter, Operator layer,
                                            const Floats& scale) {
  const Tensor weights = weights_of(layer);
  if (!rewriter.budget().spend_on_copy(weights)) return std::nullopt;
  const auto scaled = kernels::scaled(rewriter.module(), weights, scale, 1);
  return scaled ? std::optional(Parameters{.weights = *scaled}) : std::nullopt;
}

std::optional<Parameters> with_shifted_input(Operator layer, const Floats& shift) {
  if (std::ranges::any_of(shift, [](float x) { return std::abs(x) > largest_folded_shift; }))
    return std::nullopt;
  const Floats weights = weights_of(layer).floats().value_or(Floats{});
  const size_t depth = depth_of(layer);
  auto bias = bias_elements(layer[Role::bias], weights.size() / depth);
  if (!bias) return std::nullopt;
  for (size_t unit = 0; unit < bias->size(); ++unit) {
    double sum = (*bias)[unit];
    double squares = 0;
    for (size_t i = 0; i < depth; ++i) {
      const double term = double{weights[(unit * depth) + i]} * double{shift[i % shift.size()]};
      sum += term;
      squares += term * term;
    }
    // The rounding errors of the terms are independent, so they add up as squares.
    if (std::sqrt(squares) > largest_folded_shift) return std::nullopt;
    (*bias)[unit] = static_cast<float>(sum);
  }
  return Parameters{.bias = std::move(*bias)};
}

// FULLY_CONNECTED(x * scale, w, b)  ->  FULLY_CONNECTED(x, w * scale, b)
// FULLY_CONNECTED(x + shift, w, b)  ->  FULLY_CONNECTED(x, w, b + w . shift)
// All readers of the step change together, as an attention's three projections do, or none:
// otherwise the step would stay. Convolutions cannot do this, as their padding is not shifted.
bool fold_step_before(Rewriter& rewriter, Operator op, OpCode code) {
  const Operator before = op[Role::input].producer(code);
  const auto step = channel_step(before, code);
  if (!step || before.activation() != Activation::NONE) return false;
  const auto period = static_cast<size_t>(element_count(step->constant.shape()).offset());
  const auto layers = layers_reading(rewriter.module(), op.ref().graph, before.result(), period);
  const auto constant = layers.empty() ? std::nullopt : step->constant.floats();
  if (!constant || !all_finite(*constant)) return false;

  std::vector<Parameters> folded;
  for (const Operator layer : layers) {
    auto parameters = code == MUL ? with_scaled_input(rewriter, layer, *constant)
                                  : with_shifted_input(layer, *constant);
    if (!parameters || !all_finite(parameters->bias)) return false;
    folded.push_back(std::move(*parameters));
  }

  for (size_t i = 0; i < layers.size(); ++i) {
    std::vector<Tensor> operands = folded[i].operands_for(rewriter, layers[i]);
    operands[layers[i].slot(Role::input)] = step->input;
    rewriter.become(layers[i], FULLY_CONNECTED, operands, layers[i].node().options);
  }
  return true;
}

}  // namespace

bool fuse_add_with_conv(Rewriter& rewriter, Operator op) {
  return fold_step_after(rewriter, op, CONV_2D);
}

bool fuse_add_with_tconv(Rewriter& rewriter, Operator op) {
  return fold_step_after(rewriter, op, TRANSPOSE_CONV);
}

bool fuse_add_with_fully_connected(Rewriter& rewriter, Operator op) {
  return fold_step_after(rewriter, op, FULLY_CONNECTED);
}

bool fuse_mul_with_conv(Rewriter& rewriter, Operator op) {
  return fold_step_after(rewriter, op, CONV_2D);
}

bool fuse_mul_with_fullyconnected(Rewriter& rewriter, Operator op) {
  return fold_step_after(rewriter, op, FULLY_CONNECTED);
}

bool fuse_batchnorm_with_conv(Rewriter& rewriter, Operator op) {
  const auto norm = batch_norm_ending_in(op);
  return norm && fold_after(rewriter, op, CONV_2D, *norm);
}

// These two take a batch norm step by step, since no other flag folds a MUL that stands alone.

bool fuse_batchnorm_with_dwconv(Rewriter& rewriter, Operator op) {
  return fold_step_after(rewriter, op, DEPTHWISE_CONV_2D);
}

bool fuse_batchnorm_with_tconv(Rewriter& rewriter, Operator op) {
  return fold_step_after(rewriter, op, TRANSPOSE_CONV);
}

bool fuse_add_to_fullyconnected_bias(Rewriter& rewriter, Operator op) {
  return fold_step_before(rewriter, op, ADD);
}

bool fuse_mul_to_fullyconnected_weights(Rewriter& rewriter, Operator op) {
  return fold_step_before(rewriter, op, MUL);
}

}  // namespace shaper::rewrite
