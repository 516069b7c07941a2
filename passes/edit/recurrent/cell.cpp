#include "passes/edit/recurrent/cell.h"

#include <algorithm>
#include <cmath>

#include "ir/tensor/quantization.h"
#include "passes/edit/activations.h"

namespace shaper::recurrent {
namespace {

using enum OpCode;
using Kind = Network::Kind;

/// What LiteRT's layer normalisation adds to the variance.
constexpr float least_variance = 1e-8F;

/// The integer kernels hold a gate's sum with three bits before the point, and saturate the input's
/// share of it before they add the rest.
constexpr float integer_gate_bound = 8;

float float_option(Operator op, std::string_view name) {
  const auto pick = [&](const auto& options) {
    return name == "cell_clip" ? options.cell_clip() : options.proj_clip();
  };
  if (op.is(LSTM)) return pick(op.options<schema::LSTMOptions>());
  return op.is(UNIDIRECTIONAL_SEQUENCE_LSTM)
             ? pick(op.options<schema::UnidirectionalSequenceLSTMOptions>())
             : pick(op.options<schema::BidirectionalSequenceLSTMOptions>());
}

GateProduct::Weights form_of_weights(Operator op) {
  using enum GateProduct::Weights;
  // Rounded to 8 bits, the activations would lose half of theirs.
  if (op[Role::input].type() == TensorType::INT16) return real;
  return op[Role::input].is_quantized() ||
                 op.node().options.scalar("asymmetric_quantize_inputs") != 0
             ? asymmetric
             : symmetric;
}

float scale_of(Tensor tensor) {
  const Quantization quantization(tensor.value());
  require(quantization.is_per_tensor(), "each of its quantised tensors must have one scale");
  return quantization.scales()[0];
}

/// The integer kernels take much for granted that a file could state otherwise.
void require_usual_integers(const Network& network, const Direction& direction) {
  const Operator op = network.op;
  const bool is_lstm = network.kind == Kind::lstm;
  require(op.activation() == (is_lstm ? Activation::TANH : Activation::RELU) &&
              network.kind != Kind::rnn && direction.states.back().type() == TensorType::INT16,
          "no integer kernel has this activation, or this type of state");
  require(direction.norms.empty() && !direction.projection &&
              std::ranges::none_of(direction.peepholes, &Tensor::operator bool),
          "it computes in integers with peepholes, a projection or layer normalisation");
  for (size_t gate = 0; gate < direction.biases.size(); ++gate) {
    if (!direction.biases[gate]) continue;
    const float implied =
        is_lstm ? scale_of(op[Role::input]) * scale_of(direction.feeds[0].weights[gate])
                : scale_of(direction.states[0]) * scale_of(direction.recurrent_weights[0]);
    require(std::abs(scale_of(direction.biases[gate]) / implied - 1) < 1e-3F,
            "the scale of a bias is not that of the product which it is added to");
  }
}

}  // namespace

Cell::Cell(Patch& patch, const Network& network, const Direction& direction)
    : patch_(patch), network_(network), direction_(direction) {
  if (!network.op[Role::input].is_float()) require_usual_integers(network, direction);
  const GateProduct::Weights form = form_of_weights(network.op);
  const auto reals = [&](const Tensors& all) {
    Tensors each;
    for (const Tensor weights : all) each.push_back(real_weights(patch, weights));
    return each;
  };
  for (const Feed& feed : direction.feeds) feeds_.emplace_back(patch, feed.weights, form);
  if (network.kind == Kind::svdf) {
    time_weights_ = real_weights(patch, direction.recurrent_weights[0]);
  } else {
    recurrent_.emplace(patch, direction.recurrent_weights, form);
  }
  if (direction.norms.empty()) {
    bias_ = joined_weights(patch, direction.biases);
  } else {
    norms_ = reals(direction.norms);
    norm_biases_ = reals(direction.biases);
  }
  peepholes_ = reals(direction.peepholes);
  if (!direction.projection) return;
  projection_.emplace(patch, Tensors{direction.projection}, form);
  projection_bias_ = real_weights(patch, direction.projection_bias);
}

Tensor Cell::step(const Tensors& inputs, Tensors& states) {
  if (network_.kind == Kind::lstm) return lstm_step(inputs, states[0], states[1]);
  return network_.kind == Kind::rnn ? rnn_step(inputs, states[0]) : svdf_step(inputs[0], states[0]);
}

Tensor Cell::rnn_step(const Tensors& inputs, Tensor& output) {
  return output = activated(gate_sums(inputs, output));
}

Tensor Cell::lstm_step(const Tensors& inputs, Tensor& output, Tensor& cell) {
  const size_t gates = direction_.biases.size();
  const Tensors sums =
      patch_.op(SPLIT, {patch_.integers({}, {1}), gate_sums(inputs, output)},
                patch_.make(schema::CreateSplitOptions, static_cast<int32_t>(gates)), {}, gates);
  const auto opening = [&](Gate gate) {
    return patch_.op(LOGISTIC, {gate_input(gate, sums[gate], cell)});
  };
  const Tensor forget = opening(forget_gate);
  const Tensor admit =
      gates > input_gate ? opening(input_gate) : patch_.op(SUB, {patch_.scalar(1), forget});
  const Tensor update =
      patch_.op(MUL, {admit, activated(gate_input(cell_gate, sums[cell_gate], {}))});
  cell = clipped(cell ? patch_.op(ADD, {patch_.op(MUL, {forget, cell}), update}) : update,
                 direction_.states[1], float_option(network_.op, "cell_clip"));
  output = patch_.op(MUL, {opening(output_gate), activated(cell)});
  if (!projection_) return output = clipped(output, direction_.states[0]);
  return output = clipped((*projection_)(output, projection_bias_), direction_.states[0],
                          float_option(network_.op, "proj_clip"));
}

// Each filter has a row of its last features, the newest last. A unit sums `rank` filters.
Tensor Cell::svdf_step(Tensor input, Tensor& memory) {
  const Dim batch = network_.batch();
  const Dim filters = time_weights_.dims()[0];
  const Dim length = time_weights_.dims()[1];
  const Dim rank = network_.op.options<schema::SVDFOptions>().rank();
  require(static_cast<bool>(memory));
  Tensor rows =
      patch_.reshape(clipped(feeds_[0](input), direction_.states[0]), {batch, filters, 1});
  if (length != 1) {
    const Tensor old = patch_.reshape(memory, {batch, filters, length});
    rows = patch_.concatenate({patch_.slice(old, 2, 1, length - 1), rows}, 2);
  }
  memory = patch_.reshape(rows, {batch, filters * length});
  const Dim units = floor_div(filters, rank);
  const Tensor terms =
      patch_.reshape(patch_.op(MUL, {rows, time_weights_}), {batch, units, rank * length});
  const Tensor sums = patch_.reshape(patch_.reduce(SUM, terms, {2}), {batch, units});
  return activated(bias_ ? patch_.op(ADD, {sums, bias_}) : sums);
}

Tensor Cell::gate_sums(const Tensors& inputs, Tensor output) {
  Tensor sums = feeds_[0](inputs[0], bias_);
  for (size_t i = 1; i < feeds_.size(); ++i) sums = patch_.op(ADD, {sums, feeds_[i](inputs[i])});
  if (!output) return sums;
  if (!network_.op[Role::input].is_float()) sums = clipped(sums, sums, integer_gate_bound);
  return patch_.op(ADD, {sums, (*recurrent_)(output)});
}

Tensor Cell::gate_input(Gate gate, Tensor sum, Tensor cell) {
  if (cell && peepholes_[gate])
    sum = patch_.op(ADD, {sum, patch_.op(MUL, {cell, peepholes_[gate]})});
  if (norms_.empty()) return sum;
  require(norms_[gate] && norm_biases_[gate], "only some of its gates are normalised");
  return patch_.op(ADD, {patch_.op(MUL, {normalized(sum), norms_[gate]}), norm_biases_[gate]});
}

Tensor Cell::normalized(Tensor x) {
  const Tensor centered = patch_.op(SUB, {x, patch_.reduce(MEAN, x, {1})});
  const Tensor variance = patch_.reduce(MEAN, patch_.op(MUL, {centered, centered}), {1});
  const Tensor deviation =
      patch_.op(SQRT, {patch_.op(ADD, {variance, patch_.scalar(least_variance)})});
  return patch_.op(DIV, {centered, deviation});
}

Tensor Cell::activated(Tensor x) {
  const Activation activation = network_.op.activation();
  if (activation == Activation::NONE) return x;
  const auto function = operator_of(activation);
  require(function.has_value(), "no operator computes its activation");
  return patch_.op(*function, {x});
}

Tensor Cell::clipped(Tensor x, Tensor state, float bound) {
  RealRange range{.min = -INFINITY, .max = INFINITY};
  if (bound > 0) range = {.min = -bound, .max = bound};
  if (!state.is_float()) {
    const float scale = scale_of(state);
    const auto integers = integer_range(state.type());
    const Numbers zero = Quantization(state.value()).zero_points();
    require(integers && zero.size() == 1);
    range.min = std::max(range.min, scale * static_cast<float>(integers->min - zero[0]));
    range.max = std::min(range.max, scale * static_cast<float>(integers->max - zero[0]));
  }
  if (std::isinf(range.max)) return x;
  return patch_.op(MAXIMUM,
                   {patch_.op(MINIMUM, {x, patch_.scalar(range.max)}), patch_.scalar(range.min)});
}

}  // namespace shaper::recurrent
