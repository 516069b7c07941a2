// Circle's normalisations, from the arithmetic that spells them out. They are defined as
//
//   INSTANCE_NORM(x, gamma, beta) = gamma * (x - mean(x)) / sqrt(variance(x) + epsilon) + beta
//   RMS_NORM(x, gamma)            = gamma * x / sqrt(mean(x * x) + epsilon)
//
// INSTANCE_NORM averages over the positions of [batch, h, w, channel] or [batch, channel,
// position], and RMS_NORM over the last axis of a tensor of rank 3 or 4, which holds its channels.
// gamma and beta are vectors with one element, or one for each channel.

#include <algorithm>

#include "passes/infer/shapes/axes.h"
#include "passes/rewrite/fusion.h"
#include "passes/rewrite/pattern.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using namespace patterns;
using enum OpCode;
using Floats = std::vector<float>;

constexpr Slot x{0};
constexpr Slot gamma{1};
constexpr Slot beta{2};
constexpr Slot epsilon{3};
/// An epsilon that is added to the root, not under it.
constexpr Slot outer_epsilon{4};
constexpr Slot norm{5};

constexpr float largest_epsilon_moved = 1e-9F;
constexpr int64_t most_channels_spelled_out = 1 << 16;

size_t rank_of(Tensor tensor) { return tensor.shape().value_or(Dims{}).size(); }
bool has_norm_rank(Tensor tensor) { return rank_of(tensor) == 3 || rank_of(tensor) == 4; }
size_t instance_channel_axis(Tensor tensor) { return rank_of(tensor) == 3 ? 1 : 3; }

/// Whether a MEAN keeps its rank and averages over just these axes. Those of size 1 do not count.
bool averages_over(Tensor mean, shapes::AxisSet wanted) {
  const Operator op = mean.producer();
  const Shape dims = op.operand(0).shape();
  const auto axes = op.operand(1).numbers();
  if (!dims || dims->empty() || !axes || !op.options<schema::ReducerOptions>().keep_dims())
    return false;
  const shapes::AxisSet differing = shapes::axes_of(*axes, dims->size()) ^ wanted;
  for (size_t axis = 0; axis < dims->size(); ++axis) {
    if (differing[axis] && (*dims)[axis] != 1) return false;
  }
  return true;
}

bool averages_positions(Tensor mean) {
  return averages_over(mean, rank_of(mean) == 3 ? 0b100 : 0b110);
}

bool averages_last_axis(Tensor mean) {
  return has_norm_rank(mean) && averages_over(mean, shapes::AxisSet().set(rank_of(mean) - 1));
}

/// Runtimes take an epsilon of 0 to ask for their default.
bool is_epsilon(Tensor tensor) { return tensor.single_float().value_or(0) > 0; }

bool is_movable_epsilon(Tensor tensor) {
  return is_epsilon(tensor) && *tensor.single_float() <= largest_epsilon_moved;
}

/// Whether a constant, if there is one, varies only along `axis` of `over` when broadcast to it.
bool is_per_channel(Tensor constant, Tensor over, size_t axis) {
  if (!constant) return true;
  const Dims dims = *constant.shape();
  if (dims.size() > rank_of(over)) return false;
  const size_t missing = rank_of(over) - dims.size();
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] != 1 && (missing + i != axis || dims[i] != (*over.shape())[axis])) return false;
  }
  return element_count(dims) != 0;
}

/// Whether an operand of an existing normalisation is a constant that fits `channels`.
bool is_parameter(Tensor tensor, Dim channels) {
  const Dim count = element_count(tensor.shape());
  return tensor.is_float() && tensor.is_plain_constant() && count != 0 &&
         (count == 1 || count == channels);
}

Floats elements_or(Tensor constant, float absent) {
  return constant ? *constant.floats() : Floats{absent};
}

/// Each list has one element, or one for each channel.
Floats combine(const Floats& a, const Floats& b, float (*function)(float, float)) {
  Floats result(std::max(a.size(), b.size()));
  for (size_t i = 0; i < result.size(); ++i) result[i] = function(a[i % a.size()], b[i % b.size()]);
  return result;
}

float times(float a, float b) { return a * b; }
float plus(float a, float b) { return a + b; }

/// A gamma or beta, with an element for each channel if their number is known.
Tensor parameter(Rewriter& rewriter, Floats elements, Dim channels) {
  if (const int64_t count = channels.number().value_or(0);
      count > 1 && count <= most_channels_spelled_out)
    elements.resize(static_cast<size_t>(count), float{elements[0]});
  return rewriter.floats({std::ssize(elements)}, elements);
}

/// INSTANCE_NORM can clamp its result, and no more.
bool at_most_clamps(Operator op) { return fusion::is_clamp(op.activation()); }

void become_instance_norm(Rewriter& rewriter, Operator op, Tensor input, const Floats& scale,
                          const Floats& shift, float under_root) {
  const Dim channels = (*input.shape())[instance_channel_axis(input)];
  rewriter.become(
      op, INSTANCE_NORM,
      {input, parameter(rewriter, scale, channels), parameter(rewriter, shift, channels)},
      rewriter.make(schema::CreateInstanceNormOptions, under_root, op.activation()));
}

Pattern instance_norm_pattern() {
  const auto average = [](const Pattern& of) { return where(op(MEAN, {of}), averages_positions); };
  const Pattern mean = average(x);
  const Pattern centred = x - mean;
  const Pattern variance = average(op(SQUARED_DIFFERENCE, {x, mean}) | square(centred));
  const Pattern radicand = variance + where(epsilon, is_epsilon);
  const Pattern deviation =
      root(radicand) | (root(variance) + where(outer_epsilon, is_movable_epsilon));

  // The scale is mentioned twice below, and must be one tensor, with gamma or without.
  constexpr Slot scale_slot{6};
  const Pattern scale =
      named(scale_slot, inverse_root(radicand) | inverse_root(radicand) * constant(gamma) |
                            constant(gamma) / deviation);
  const Pattern shift = (constant(beta) - mean * scale_slot) |
                        (-mean * scale_slot + constant(beta)) | -mean * scale_slot |
                        -(mean * scale_slot);
  return centred / deviation | centred * scale | (x * scale + shift) |
         (x * scale - mean * scale_slot);
}

/// What `tensor` is a RESHAPE of, if that only appends an axis of size 1 to an image.
Tensor image_under(Tensor tensor) {
  const Tensor image = tensor.producer(RESHAPE).operand(0);
  return rank_of(image) == 4 && tensor.shape() == *image.shape() + Dims{1} ? image : Tensor{};
}

// Group normalisation with a channel in each group works on [batch, h, w, channel, 1], between two
// RESHAPEs, which go as well.
bool make_instance_norm(Rewriter& rewriter, Operator op) {
  static const Pattern plain = instance_norm_pattern();
  static const Pattern grouped = patterns::op(RESHAPE, {plain});
  const bool is_grouped = op.is(RESHAPE);
  const auto input_of = [&](const Match& found) {
    return is_grouped ? image_under(found[x]) : found[x];
  };
  const auto match = find(is_grouped ? grouped : plain, op, [&](const Match& found) {
    const Tensor input = input_of(found);
    const size_t axis = instance_channel_axis(input);
    return has_norm_rank(input) && same_shape(input, op.result()) &&
           (!is_grouped || same_shape(found[x], op.operand(0))) &&
           is_per_channel(found[gamma], found[x], axis) &&
           is_per_channel(found[beta], found[x], axis);
  });
  if (!match || !at_most_clamps(op)) return false;
  const Match& found = *match;
  become_instance_norm(rewriter, op, input_of(found), elements_or(found[gamma], 1),
                       elements_or(found[beta], 0),
                       *found[found[epsilon] ? epsilon : outer_epsilon].single_float());
  return true;
}

// INSTANCE_NORM(x, g, b) * c  ->  INSTANCE_NORM(x, g * c, b * c), and likewise + c into b.
bool extend_instance_norm(Rewriter& rewriter, Operator op) {
  static const Pattern normalised = named(norm, patterns::op(INSTANCE_NORM, {x}));
  static const Pattern pattern = normalised * constant(gamma) | (normalised + constant(beta));
  const auto match = find(pattern, op, [](const Match& found) {
    if (!found[norm].has_one_reader() || !has_norm_rank(found[x])) return false;
    const size_t axis = instance_channel_axis(found[x]);
    const Dim channels = (*found[x].shape())[axis];
    return is_parameter(found[norm].producer().operand(1), channels) &&
           is_parameter(found[norm].producer().operand(2), channels) &&
           is_per_channel(found[gamma], found[x], axis) &&
           is_per_channel(found[beta], found[x], axis);
  });
  if (!match || !at_most_clamps(op)) return false;
  const Match& found = *match;
  const Operator inner = found[norm].producer();
  const Floats factor = elements_or(found[gamma], 1);
  const Floats shift = combine(*inner.operand(2).floats(), factor, times);
  become_instance_norm(rewriter, op, found[x], combine(*inner.operand(1).floats(), factor, times),
                       combine(shift, elements_or(found[beta], 0), plus),
                       inner.options<schema::InstanceNormOptions>().epsilon());
  return true;
}

}  // namespace

// The definition above, or x * s + (beta - mean * s) with s = gamma / deviation  ->  INSTANCE_NORM.
// A gamma and a beta that follow the quotient join it as their own nodes are visited.
bool fuse_instnorm(Rewriter& rewriter, Operator op) {
  return rewriter.can_make(INSTANCE_NORM) &&
         (make_instance_norm(rewriter, op) || extend_instance_norm(rewriter, op));
}

// x / sqrt(mean(x * x) + epsilon)  ->  RMS_NORM(x, 1).
bool fuse_rmsnorm(Rewriter& rewriter, Operator op) {
  static const Pattern radicand =
      where(patterns::op(MEAN, {square(x)}), averages_last_axis) + where(epsilon, is_epsilon);
  static const Pattern pattern = x * inverse_root(radicand) | x / root(radicand);
  if (!rewriter.can_make(RMS_NORM)) return false;
  const auto match = find(pattern, op, [&](const Match& found) {
    return has_norm_rank(found[x]) && same_shape(found[x], op.result());
  });
  if (!match || op.activation() != Activation::NONE) return false;
  const Match& found = *match;
  rewriter.become(op, RMS_NORM, {found[x], parameter(rewriter, {1}, found[x].shape()->back())},
                  rewriter.make(schema::CreateRmsNormOptions, *found[epsilon].single_float()));
  return true;
}

// RMS_NORM(x, g) * c  ->  RMS_NORM(x, g * c), for a constant with one element, or one a channel.
bool fuse_mul_with_rmsnorm(Rewriter& rewriter, Operator op) {
  static const Pattern pattern = named(norm, patterns::op(RMS_NORM, {x})) * constant(gamma);
  const auto match = find(pattern, op, [](const Match& found) {
    return found[norm].has_one_reader() && has_norm_rank(found[x]) &&
           is_parameter(found[norm].producer().operand(1), found[x].shape()->back()) &&
           is_per_channel(found[gamma], found[x], rank_of(found[x]) - 1);
  });
  if (!match || op.activation() != Activation::NONE) return false;
  const Match& found = *match;
  const Operator inner = found[norm].producer();
  const Floats scale = combine(*inner.operand(1).floats(), *found[gamma].floats(), times);
  const Tensor fused = parameter(rewriter, scale, found[x].shape()->back());
  rewriter.become(op, RMS_NORM, {found[x], fused}, inner.node().options);
  return true;
}

}  // namespace shaper::rewrite
