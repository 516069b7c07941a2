// Circle's normalisations, from their decompositions. They are defined as
//
//   INSTANCE_NORM(x, gamma, beta) = gamma * (x - mean(x)) / sqrt(variance(x) + epsilon) + beta
//   RMS_NORM(x, gamma)            = gamma * x / sqrt(mean(x * x) + epsilon)
//
// INSTANCE_NORM averages over the positions of [batch, h, w, channel] or [batch, channel,
// position], and RMS_NORM over the last axis of a tensor of rank 3 or 4, which holds its channels.
// gamma and beta are vectors with one element, or one for each channel.

#include <algorithm>

#include "passes/infer/shapes/axes.h"
#include "passes/rewrite/fusions/fusion.h"
#include "passes/rewrite/fusions/pattern.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using namespace patterns;
using enum OpCode;
using Floats = std::vector<float>;

constexpr Slot gamma{1};
constexpr Slot beta{2};
constexpr Slot epsilon{3};
/// An epsilon that is added to the root, not under it.
constexpr Slot outer_epsilon{4};
constexpr Slot norm{5};
/// What turns a sum into a mean.
constexpr Slot share{7};

constexpr float largest_epsilon_moved = 1e-9F;
constexpr int64_t most_channels_filled = 1 << 16;

bool has_norm_rank(Tensor tensor) { return tensor.rank() == 3 || tensor.rank() == 4; }
size_t instance_channel_axis(Tensor tensor) { return tensor.rank() == 3 ? 1 : 3; }

/// Whether a reduction is over just these axes. Those of size 1 do not count.
bool reduces_over(Tensor mean, shapes::AxisSet wanted) {
  const Operator op = mean.producer();
  const Shape dims = op[Role::input].shape();
  const auto axes = op[Role::axes].numbers();
  if (!dims || dims->empty() || !axes) return false;
  const shapes::AxisSet differing = shapes::axes_of(*axes, dims->size()) ^ wanted;
  for (size_t axis = 0; axis < dims->size(); ++axis) {
    if (differing[axis] && (*dims)[axis] != 1) return false;
  }
  return true;
}

bool averages_positions(Tensor mean) {
  return mean.producer().options<schema::ReducerOptions>().keep_dims() &&
         reduces_over(mean, mean.rank() == 3 ? 0b100 : 0b110);
}

bool reduces_last_axis(Tensor reduced) {
  const Tensor input = reduced.producer()[Role::input];
  return has_norm_rank(input) && reduces_over(reduced, shapes::AxisSet().set(input.rank() - 1));
}

/// Whether a tensor with an element for each row of `input` broadcasts along those rows.
bool lines_up_with_rows(Tensor per_row, Tensor input) {
  Dims wanted = *input.shape();
  wanted.back() = 1;
  const Shape dims = per_row.shape();
  return dims && dims->size() <= wanted.size() && at_rank(*dims, wanted.size()) == wanted;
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
  if (dims.size() > over.rank()) return false;
  const size_t missing = over.rank() - dims.size();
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
Tensor parameter(Patch& patch, Floats elements, Dim channels) {
  if (const int64_t count = channels.number().value_or(0);
      count > 1 && count <= most_channels_filled)
    elements.resize(static_cast<size_t>(count), float{elements[0]});
  return patch.floats({std::ssize(elements)}, elements);
}

/// INSTANCE_NORM can clamp its result, and no more.
bool at_most_clamps(Operator op) { return fusion::is_clamp(op.activation()); }

void become_instance_norm(Patch& patch, Operator op, Tensor input, const Floats& scale,
                          const Floats& shift, float under_root) {
  const Dim channels = (*input.shape())[instance_channel_axis(input)];
  patch.become(op, INSTANCE_NORM,
               {input, parameter(patch, scale, channels), parameter(patch, shift, channels)},
               patch.make(schema::CreateInstanceNormOptions, under_root, op.activation()));
}

/// The decompositions that circle2circle fuses. onert has no kernel for INSTANCE_NORM, so a model
/// that runs there after circle2circle, as one with a LayerNorm does, must not get one here.
struct Decompositions {
  /// x * s + (beta - mean * s), as tf.nn.batch_normalization has it.
  Pattern scaled;
  /// (x - mean) / deviation.
  Pattern divided;
  /// Keras's GroupNormalization, with a channel in each group.
  Pattern grouped;
};

Decompositions instance_norm_decompositions() {
  const auto average = [](const Pattern& of) { return where(op(MEAN, {of}), averages_positions); };
  const Pattern mean = average(x);
  const Pattern variance = average(op(SQUARED_DIFFERENCE, {x, mean}));
  const Pattern squared_deviation = average(op(SQUARE, {x - mean}));
  const Pattern small = where(epsilon, is_epsilon);

  // The scale is mentioned twice in a pattern, and must be one tensor.
  constexpr Slot scale{6};
  const Pattern reciprocal = op(RSQRT, {variance + small});
  const Pattern group_scale = op(RSQRT, {squared_deviation + small}) * constant(gamma);
  return {
      .scaled = x * named(scale, reciprocal | reciprocal * constant(gamma)) +
                (constant(beta) - mean * scale),
      .divided =
          ((x - mean) / op(POW, {variance + small, 0.5F}) * constant(gamma) + constant(beta)) |
          (x - mean) / (op(SQRT, {squared_deviation}) + where(outer_epsilon, is_movable_epsilon)),
      .grouped = op(RESHAPE,
                    {x * named(scale, group_scale) + (op(NEG, {mean}) * scale + constant(beta))})};
}

/// Whether gamma and beta, where present, each have an element for every channel of `input`.
bool has_full_parameters(const Match& found, Tensor input) {
  const size_t axis = instance_channel_axis(input);
  const Dim channels = (*input.shape())[axis];
  return channels.is_number() && std::ranges::all_of(std::array{gamma, beta}, [&](Slot slot) {
           return !found[slot] || (is_per_channel(found[slot], found[x], axis) &&
                                   element_count(found[slot].shape()) == channels);
         });
}

/// What `tensor` is a RESHAPE of, if that only appends an axis of size 1 to an image.
Tensor image_under(Tensor tensor) {
  const Tensor image = tensor.producer(RESHAPE)[Role::input];
  return image.rank() == 4 && tensor.shape() == *image.shape() + Dims{1} ? image : Tensor{};
}

// Group normalisation works on [batch, h, w, channel, 1], between two RESHAPEs, which go as well.
bool make_instance_norm(Patch& patch, Operator op) {
  static const Decompositions decompositions = instance_norm_decompositions();
  const bool is_grouped = op.is(RESHAPE);
  const auto input_of = [&](const Match& found) {
    return is_grouped ? image_under(found[x]) : found[x];
  };
  const auto fits_image = [&](const Match& found) {
    const Tensor input = input_of(found);
    return input.rank() == 4 && same_shape(input, op.result()) &&
           (!is_grouped || same_shape(found[x], op[Role::input])) &&
           has_full_parameters(found, input);
  };
  const auto fits_sequence = [&](const Match& found) {
    return found[x].rank() == 3 && same_shape(found[x], op.result()) && !found[gamma] &&
           found[beta].rank() == 3 && has_full_parameters(found, found[x]);
  };
  auto match = find(decompositions.scaled, op,
                    [&](const Match& found) { return fits_image(found) || fits_sequence(found); });
  if (!match)
    match = find(is_grouped ? decompositions.grouped : decompositions.divided, op, fits_image);
  if (!match || !at_most_clamps(op)) return false;
  const Match& found = *match;
  become_instance_norm(patch, op, input_of(found), elements_or(found[gamma], 1),
                       elements_or(found[beta], 0),
                       *found[found[epsilon] ? epsilon : outer_epsilon].single_float());
  return true;
}

// INSTANCE_NORM(x, g, b) * c  ->  INSTANCE_NORM(x, g * c, b * c), and likewise + c into b.
void extend_instance_norm(Patch& patch, Operator op) {
  static const Pattern normalised = named(norm, patterns::op(INSTANCE_NORM, {x}));
  static const Pattern pattern = normalised * constant(gamma) | (normalised + constant(beta));
  const auto match = find(pattern, op, [](const Match& found) {
    if (!found[norm].has_one_reader() || !has_norm_rank(found[x])) return false;
    const size_t axis = instance_channel_axis(found[x]);
    const Dim channels = (*found[x].shape())[axis];
    return is_parameter(found[norm].producer()[Role::gamma], channels) &&
           is_parameter(found[norm].producer()[Role::beta], channels) &&
           is_per_channel(found[gamma], found[x], axis) &&
           is_per_channel(found[beta], found[x], axis);
  });
  if (!match || !at_most_clamps(op)) return;
  const Match& found = *match;
  const Operator inner = found[norm].producer();
  const Floats factor = elements_or(found[gamma], 1);
  const Floats shift = combine(*inner[Role::beta].floats(), factor, times);
  become_instance_norm(patch, op, found[x], combine(*inner[Role::gamma].floats(), factor, times),
                       combine(shift, elements_or(found[beta], 0), plus),
                       inner.options<schema::InstanceNormOptions>().epsilon());
}

}  // namespace

// One of the Decompositions  ->  INSTANCE_NORM.
// A gamma and a beta that follow the quotient join it as their own nodes are visited.
void fuse_instnorm(Patch& patch, Operator op) {
  if (!make_instance_norm(patch, op)) extend_instance_norm(patch, op);
}

// x / sqrt(mean(x * x) + epsilon)  ->  RMS_NORM(x, 1).
void fuse_rmsnorm(Patch& patch, Operator op) {
  // litert-torch drops the axis in MEAN, and puts it back at some later step.
  static const auto viewed = [](const Pattern& of) { return of | patterns::op(RESHAPE, {of}); };
  static const auto reduced = [](OpCode code) {
    return viewed(where(patterns::op(code, {square(x)}), reduces_last_axis));
  };
  static const Pattern mean = reduced(MEAN) | viewed(reduced(SUM) * constant(share));
  static const Pattern radicand = viewed(mean + where(epsilon, is_epsilon));
  static const Pattern pattern =
      x * named(norm, viewed(inverse_root(radicand))) | x / named(norm, viewed(root(radicand)));
  const auto match = find(pattern, op, [&](const Match& found) {
    if (!has_norm_rank(found[x]) || !same_shape(found[x], op.result()) ||
        !lines_up_with_rows(found[norm], found[x]))
      return false;
    const auto channels = static_cast<float>(found[x].shape()->back().number().value_or(0));
    return !found[share] || is_about(found[share].single_float().value_or(0) * channels, 1);
  });
  if (!match || op.activation() != Activation::NONE) return;
  const Match& found = *match;
  patch.become(op, RMS_NORM, {found[x], parameter(patch, {1}, found[x].shape()->back())},
               patch.make(schema::CreateRmsNormOptions, *found[epsilon].single_float()));
}

// RMS_NORM(x, g) * c  ->  RMS_NORM(x, g * c), for a constant with one element, or one a channel.
void fuse_mul_with_rmsnorm(Patch& patch, Operator op) {
  static const Pattern pattern = named(norm, patterns::op(RMS_NORM, {x})) * constant(gamma);
  const auto match = find(pattern, op, [](const Match& found) {
    return found[norm].has_one_reader() && has_norm_rank(found[x]) &&
           is_parameter(found[norm].producer()[Role::gamma], found[x].shape()->back()) &&
           is_per_channel(found[gamma], found[x], found[x].rank() - 1);
  });
  if (!match || op.activation() != Activation::NONE) return;
  const Match& found = *match;
  const Operator inner = found[norm].producer();
  const Floats scale = combine(*inner[Role::gamma].floats(), *found[gamma].floats(), times);
  const Tensor fused = parameter(patch, scale, found[x].shape()->back());
  patch.become(op, RMS_NORM, {found[x], fused}, inner.node().options);
}

}  // namespace shaper::rewrite
