// Activation functions that a converter spelled out in arithmetic.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "passes/rewrite/pattern.h"
// Clamps: finding them, and moving them into or out of the operator before them.

#include "passes/rewrite/fusion.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using namespace patterns;
using enum OpCode;

constexpr Slot x{0};
constexpr Slot alpha{1};
constexpr Slot scaled{2};

constexpr float root_two = std::numbers::sqrt2_v<float>;
constexpr size_t highest_prelu_rank = 4;

/// Matches `op` as a function of each element of x: no constant broadcasts x to another shape.
std::optional<Match> find_elementwise(const Pattern& pattern, Operator op) {
  const auto match =
      find(pattern, op, [&](const Match& found) { return same_shape(found[x], op.result()); });
  return match && op.activation() == Activation::NONE ? match : std::nullopt;
}

Pattern one_plus_erf(const Pattern& argument) { return tensorflow("Erf", {argument}) + 1; }

bool has_plain_weights(Operator layer) {
  return layer.operand(1).is_float() && layer.operand(1).is_plain_constant() &&
         layer.options<schema::FullyConnectedOptions>().weights_format() ==
             schema::FullyConnectedOptionsWeightsFormat::DEFAULT;
}

/// Whether `part` is the constant `whole` over sqrt 2, or both are omitted.
bool is_over_root_two(Tensor part, Tensor whole) {
  if (!part || !whole) return part == whole;
  if (!same_shape(part, whole)) return false;
  const auto parts = part.floats();
  const auto wholes = whole.floats();
  return parts && wholes && std::ranges::equal(*parts, *wholes, [](float a, float b) {
           return is_about(a, b / root_two);
         });
}

/// Whether the results of two FULLY_CONNECTED are `part = whole / sqrt 2` for every input.
bool is_layer_over_root_two(Operator part, Operator whole) {
  return part.operand(0) == whole.operand(0) && same_shape(part.result(), whole.result()) &&
         has_plain_weights(part) && has_plain_weights(whole) &&
         is_over_root_two(part.operand(2), whole.operand(2)) &&
         is_over_root_two(part.operand(1), whole.operand(1));
using namespace fusion;

constexpr float relu6_limit = 6;

Activation activation_of(OpCode code) {
  if (code == OpCode::RELU) return Activation::RELU;
  return code == OpCode::RELU6 ? Activation::RELU6 : Activation::RELU_N1_TO_1;
}

bool is_rectifier(Activation activation) {
  return activation == Activation::RELU || activation == Activation::RELU6;
}

/// The one activation that does what the two do in turn, if there is one.
std::optional<Activation> composed(Activation first, Activation second) {
  if (first == Activation::NONE || first == second) return second;
  if (is_rectifier(first) && is_rectifier(second)) return Activation::RELU6;
  return std::nullopt;
}

/// `x`, if `op` is `code(x, bound)` and has the shape of `x`.
Tensor bounded_input(Operator op, OpCode code, float bound) {
  const auto step = op.is(code) ? with_constant(op) : std::nullopt;
  return step && step->constant.single_float() == bound && is_per_channel(*step) ? step->input
                                                                                 : Tensor{};
}

Tensor capped_input(Operator op) { return bounded_input(op, OpCode::MINIMUM, relu6_limit); }
Tensor floored_input(Operator op) { return bounded_input(op, OpCode::MAXIMUM, 0); }

bool become_relu6(Rewriter& rewriter, Operator op, Tensor input) {
  if (!input) return false;
  rewriter.become(op, OpCode::RELU6, {input});
  return true;
}

}  // namespace

// RELU(x) + (x - |x|) * alpha * 0.5  ->  PRELU(x, alpha), as (x - |x|) / 2 is min(x, 0).
bool fuse_prelu(Rewriter& rewriter, Operator op) {
  static const Pattern prelu =
      patterns::op(RELU, {x}) + product(x - patterns::op(ABS, {x}), constant(alpha), 0.5F);
  const auto match = find_elementwise(prelu, op);
  if (!match || op.result().shape()->size() > highest_prelu_rank) return false;
  rewriter.become(op, PRELU, {(*match)[x], (*match)[alpha]});
  return true;
}

// 0.5 * x * (1 + Erf(x / sqrt 2))  ->  GELU(x), which is defined so.
bool fuse_gelu(Rewriter& rewriter, Operator op) {
  static const Pattern gelu =
      product(0.5F, x, one_plus_erf(x * about(1 / root_two) | x / about(root_two)));
  const auto match = find_elementwise(gelu, op);
  if (!match) return false;
  rewriter.become(op, GELU, {(*match)[x]}, rewriter.make(schema::CreateGeluOptions, false));
  return true;
}

// 1 / SQRT(x)  ->  RSQRT(x). Quantised, the root is rounded and clamped, so that form stays.
bool fuse_rsqrt(Rewriter& rewriter, Operator op) {
  static const Pattern rsqrt = 1 / patterns::op(SQRT, {x});
  const auto match = find_elementwise(rsqrt, op);
  if (!match) return false;
  rewriter.become(op, RSQRT, {(*match)[x]});
  return true;
}

// FC(x * (1 + Erf(y)), w)  ->  FC(GELU(x), 2 * w), where x and y are FULLY_CONNECTED of one input
// with y = x / sqrt 2. This is a GELU whose two factors a converter folded into the weights.
bool replace_with_fc_gelu_fc(Rewriter& rewriter, Operator op) {
  static const Pattern layer = patterns::op(FULLY_CONNECTED, {});
  static const Pattern pattern =
      patterns::op(FULLY_CONNECTED, {named(x, layer) * one_plus_erf(named(scaled, layer))});
  const Tensor twice_gelu = op.operand(0);
  if (!twice_gelu.has_one_reader() || !has_plain_weights(op)) return false;
  const auto match = find(pattern, op, [&](const Match& found) {
    return same_shape(found[x], twice_gelu) &&
           is_layer_over_root_two(found[scaled].producer(), found[x].producer());
  });
  if (!match) return false;
  std::vector<float> weights = *op.operand(1).floats();
  for (float& weight : weights) weight *= 2;
  if (!std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); }))
    return false;

  const Tensor gelu =
      rewriter.add(GELU, {(*match)[x]}, rewriter.make(schema::CreateGeluOptions, false));
  rewriter.set_operand(op, 0, gelu);
  rewriter.set_operand(op, 1, rewriter.floats(*op.operand(1).shape(), weights));
// MAXIMUM(MINIMUM(x, 6), 0) or MINIMUM(MAXIMUM(x, 0), 6)  ->  RELU6(x).
// The inner node stays if anything else reads it.
bool transform_min_max_to_relu6(Rewriter& rewriter, Operator op) {
  return become_relu6(rewriter, op,
                      op.is(OpCode::MAXIMUM) ? capped_input(floored_input(op).producer())
                                             : floored_input(capped_input(op).producer()));
}

// RELU(MINIMUM(x, 6)) or MINIMUM(RELU(x), 6)  ->  RELU6(x).
// Where the RELU is fused already, its result takes the place of x.
bool transform_min_relu_to_relu6(Rewriter& rewriter, Operator op) {
  if (op.is(OpCode::RELU))
    return become_relu6(rewriter, op, capped_input(op.operand(0).producer()));
  const Operator before = capped_input(op).producer();
  if (before.is(OpCode::RELU)) return become_relu6(rewriter, op, before.operand(0));
  return applies_clamp(before) && is_rectifier(before.activation()) &&
         become_relu6(rewriter, op, before.result());
}

// RELU(OP(...))  ->  OP(...) with that activation, and likewise RELU6 and RELU_N1_TO_1.
// A quantised RELU that also changes the scale rounds a second time, and so stays.
bool fuse_activation_function(Rewriter& rewriter, Operator op) {
  const Tensor input = op.operand(0);
  const Operator before = input.producer();
  if (!input.has_one_reader() || !applies_clamp(before) || !same_encoding(input, op.result()))
    return false;
  if (before.is(OpCode::TRANSPOSE_CONV) && !rewriter.options().fuse_transpose_conv_activation)
    return false;
  const auto both = composed(before.activation(), activation_of(op.code()));
  if (!both) return false;
  absorb(rewriter, before, op, before.operands(), with_activation(rewriter, before, *both));
  return true;
}

// TRANSPOSE_CONV(...) with an activation  ->  RELU(TRANSPOSE_CONV(...)), or its kin.
// The option came late to this operator, and older runtimes ignore it.
bool sep_transposeconv_actfunc(Rewriter& rewriter, Operator op) {
  const Activation activation = op.activation();
  if (rewriter.options().fuse_transpose_conv_activation || activation == Activation::NONE ||
      !is_clamp(activation) || !applies_clamp(op))
    return false;
  const Tensor unclamped = rewriter.add(OpCode::TRANSPOSE_CONV, op.operands(),
                                        with_activation(rewriter, op, Activation::NONE));
  rewriter.become(op, operator_of(activation), {unclamped});
  return true;
}

}  // namespace shaper::rewrite
