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

Role weights_role(Operator linear) {
  return linear.is(FULLY_CONNECTED) ? Role::weights : Role::filter;
}
Tensor weights_of(Operator linear) { return linear[weights_role(linear)]; }

/// New contents for the operands of a linear operator. What is empty stays as it is.
struct Parameters {
  Bytes weights;  ///< Known to be finite.
  Floats bias;

  Tensors operands_for(Patch& patch, Operator linear) const {
    Tensors operands = linear.operands();
    if (const Shape shape = weights_of(linear).shape(); shape && !weights.empty()) {
      operands[linear.slot(weights_role(linear))] =
          patch.constant(TensorType::FLOAT32, *shape, weights);
    }
    if (!bias.empty()) {
      operands.resize(std::max(operands.size(), linear.slot(Role::bias) + 1));
      operands[linear.slot(Role::bias)] = patch.floats({std::ssize(bias)}, bias);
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
void fold_after(Patch& patch, Operator last, OpCode code, const Affine& affine) {
  const Operator linear = affine.input.sole_producer(code);
  if (!linear || linear.activation() != Activation::NONE || linear.node().results.size() != 1)
    return;
  const Activation activation = last.activation();
  if (activation != Activation::NONE && !(is_clamp(activation) && applies_clamp(linear))) return;
  const Shape shape = affine.input.shape();
  const int64_t count = shape && !shape->empty() ? shape->back().number().value_or(0) : 0;
  if (count <= 0 || count > most_channels || (affine.scale && !has_plain_weights(linear))) return;
  const auto channels = static_cast<size_t>(count);
  const Tensor old_bias = linear[Role::bias];
  auto bias = bias_elements(old_bias, channels);
  if (!bias) return;

  Parameters folded;
  if (const auto scale = affine.scale.floats()) {
    const Tensor weights = weights_of(linear);
    if (!all_finite(*scale) || !patch.budget().spend_on_copy(weights)) return;
    const auto elements = static_cast<size_t>(element_count(weights.shape()).offset());
    // Output channels are the last axis of a depthwise filter, and the first of the others.
    const auto scaled = kernels::scaled(patch.module(), weights, *scale,
                                        code == DEPTHWISE_CONV_2D ? 1 : elements / channels);
    if (!scaled) return;
    folded.weights = *scaled;
    for (size_t i = 0; i < channels; ++i) (*bias)[i] *= (*scale)[i % scale->size()];
  }
  if (const auto shift = affine.shift.floats()) {
    for (size_t i = 0; i < channels; ++i) {
      const auto sum = shifted_bias((*bias)[i], (*shift)[i % shift->size()]);
      if (!sum) return;
      (*bias)[i] = *sum;
    }
  }
  if (old_bias || affine.shift) folded.bias = std::move(*bias);
  if (!all_finite(folded.bias)) return;

  patch.become_copy(last, linear, folded.operands_for(patch, linear),
                    with_activation(patch, linear, activation));
}

/// Folds one MUL or ADD into the `code` before it.
void fold_step_after(Patch& patch, Operator op, OpCode code) {
  if (!reads_result_of(op, code)) return;
  const auto step = channel_step(op, op.code());
  if (!step) return;
  Affine affine{.input = step->input};
  (op.is(MUL) ? affine.scale : affine.shift) = step->constant;
  fold_after(patch, op, code, affine);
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

std::optional<Parameters> with_scaled_input(Patch& patch, Operator layer, const Floats& scale) {
  const Tensor weights = weights_of(layer);
  if (!patch.budget().spend_on_copy(weights)) return std::nullopt;
  const auto scaled = kernels::scaled(patch.module(), weights, scale, 1);
  return scaled ? std::optional(Parameters{.weights = *scaled}) : std::nullopt;
}

std::optional<Parameters> with_shifted_input(Operator layer, const Floats& shift) {
  if (std::ranges::any_of(shift, [](float x) { return std::abs(x) > largest_folded_shift; }))
    return std::nullopt;
  const Tensor weights = weights_of(layer);
  const size_t depth = depth_of(layer);
  const auto count = static_cast<size_t>(element_count(weights.shape()).offset());
  auto bias = bias_elements(layer[Role::bias], count / depth);
  if (!bias) return std::nullopt;
  std::vector<uint8_t> scratch;
  for (size_t unit = 0; unit < bias->size(); ++unit) {
    // Row by row, as the last layer of a language model is as large as all others together.
    const Bytes stored =
        weights.buffer().subspan(unit * depth * sizeof(float), depth * sizeof(float));
    const uint8_t* next = layer.module().source->peek(stored, scratch).data();
    double sum = (*bias)[unit];
    double squares = 0;
    for (size_t done = 0; done < depth; done += shift.size()) {
      for (const float amount : shift) {
        const double term = double{load<float>(next)} * double{amount};
        next += sizeof(float);
        sum += term;
        squares += term * term;
      }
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
void fold_step_before(Patch& patch, Operator op, OpCode code) {
  if (!reads_result_of(op, code)) return;
  const Operator before = op[Role::input].producer(code);
  const auto step = channel_step(before, code);
  if (!step || before.activation() != Activation::NONE) return;
  const auto period = static_cast<size_t>(element_count(step->constant.shape()).offset());
  const auto layers = layers_reading(patch.module(), op.ref().graph, before.result(), period);
  const auto constant = layers.empty() ? std::nullopt : step->constant.floats();
  if (!constant || !all_finite(*constant)) return;

  std::vector<Parameters> folded;
  for (const Operator layer : layers) {
    auto parameters = code == MUL ? with_scaled_input(patch, layer, *constant)
                                  : with_shifted_input(layer, *constant);
    if (!parameters || !all_finite(parameters->bias)) return;
    folded.push_back(std::move(*parameters));
  }

  for (size_t i = 0; i < layers.size(); ++i) {
    Tensors operands = folded[i].operands_for(patch, layers[i]);
    operands[layers[i].slot(Role::input)] = step->input;
    patch.become(layers[i], FULLY_CONNECTED, operands, layers[i].node().options);
  }
}

}  // namespace

void fuse_add_with_conv(Patch& patch, Operator op) { fold_step_after(patch, op, CONV_2D); }

void fuse_add_with_tconv(Patch& patch, Operator op) { fold_step_after(patch, op, TRANSPOSE_CONV); }

void fuse_add_with_fully_connected(Patch& patch, Operator op) {
  fold_step_after(patch, op, FULLY_CONNECTED);
}

void fuse_mul_with_conv(Patch& patch, Operator op) { fold_step_after(patch, op, CONV_2D); }

void fuse_mul_with_fullyconnected(Patch& patch, Operator op) {
  fold_step_after(patch, op, FULLY_CONNECTED);
}

void fuse_batchnorm_with_conv(Patch& patch, Operator op) {
  const auto norm = batch_norm_ending_in(op);
  if (norm) fold_after(patch, op, CONV_2D, *norm);
}

// These two take a batch norm step by step, since no other flag folds a MUL that stands alone.

void fuse_batchnorm_with_dwconv(Patch& patch, Operator op) {
  fold_step_after(patch, op, DEPTHWISE_CONV_2D);
}

void fuse_batchnorm_with_tconv(Patch& patch, Operator op) {
  fold_step_after(patch, op, TRANSPOSE_CONV);
}

void fuse_add_to_fullyconnected_bias(Patch& patch, Operator op) {
  fold_step_before(patch, op, ADD);
}

void fuse_mul_to_fullyconnected_weights(Patch& patch, Operator op) {
  fold_step_before(patch, op, MUL);
}

}  // namespace shaper::rewrite
