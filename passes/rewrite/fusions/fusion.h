#pragma once

// What the rewrites share that let one operator do the work of its neighbour.

#include <optional>
#include <vector>

#include "passes/edit/patch.h"

namespace shaper::rewrite::fusion {

/// Whether a `code` makes an operand. Most attempts end with this quick test.
bool reads_result_of(Operator op, OpCode code);

/// A commutative FLOAT32 operator of some input and a plain constant, in either order.
struct WithConstant {
  Tensor input;
  Tensor constant;
};
std::optional<WithConstant> with_constant(Operator op);

/// Whether the constant holds one number, or one for each place on the input's last axis, so that
/// the result has the input's shape.
bool is_per_channel(const WithConstant& step);

/// `op`, if it is a `code` with a constant for each channel.
std::optional<WithConstant> channel_step(Operator op, OpCode code);

/// `input * scale + shift`, where either constant may be null.
struct Affine {
  Tensor input;
  Tensor scale;
  Tensor shift;
};
/// A MUL for each channel, which only the ADD `last` reads. That may have an activation.
std::optional<Affine> batch_norm_ending_in(Operator last);

/// A shift may be there to cancel a large offset in its input, such as that of a timestamp. Added
/// after the products, it cancels their leading digits and leaves their rounding errors. Below this
/// magnitude, those are about 1e-5 at most.
inline constexpr double largest_folded_shift = 256;

/// A shape can state any number of channels, and a bias would have to hold them all.
inline constexpr int64_t most_channels = int64_t{1} << 24U;

/// Nothing where the bias is so large that the sum drops digits of the shift.
std::optional<float> shifted_bias(float bias, float shift);

/// The `count` elements of a constant FLOAT32 bias; zeros if it is omitted.
std::optional<std::vector<float>> bias_elements(Tensor bias, size_t count);
/// Whether these are FLOAT32 weights that can be read, and not empty.
bool are_plain_weights(Tensor weights);
/// A fold that overflows would give NaN where the two steps gave a number.
bool all_finite(const std::vector<float>& elements);

/// Whether this is none, or a RELU of some kind. Kernels disagree on what the others mean.
bool is_clamp(Activation activation);
/// Whether the kernel of `op` applies a clamp in its options, for the types that it has.
bool applies_clamp(Operator op);
/// The options of `op`, with another activation.
Record with_activation(Patch& patch, Operator op, Activation activation);

}  // namespace shaper::rewrite::fusion
