// Activation functions that a converter decomposed into arithmetic.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "passes/evaluate/kernels.h"
#include "passes/rewrite/fusions/pattern.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using namespace patterns;
using enum OpCode;

constexpr Slot alpha{1};
constexpr Slot scaled{2};
constexpr Slot ramp{3};

constexpr float root_two = std::numbers::sqrt2_v<float>;

/// Matches `op` as a function of each element of x: no constant broadcasts x to another shape.
std::optional<Match> find_elementwise(const Pattern& pattern, Operator op) {
  const auto match =
      find(pattern, op, [&](const Match& found) { return same_shape(found[x], op.result()); });
  return match && op.activation() == Activation::NONE ? match : std::nullopt;
}

Pattern one_plus_erf(const Pattern& argument) { return tensorflow("Erf", {argument}) + 1; }

Pattern clamped(const Pattern& value, float high) {
  const Pattern positive = op(RELU, {value}) | op(MAXIMUM, {value, 0.0F});
  return op(MINIMUM, {positive, high}) | op(MAXIMUM, {op(MINIMUM, {value, high}), 0.0F});
}

/// Whether `tensor` is RELU6(input + 3).
bool is_ramp_of(Tensor tensor, Tensor input) {
  static const Pattern shifted = x + 3;
  static const Pattern separate = op(RELU6, {shifted}) | clamped(shifted, 6);
  const Operator last = tensor.producer();
  const bool is_fused = last.activation() == Activation::RELU6;
  return last && (is_fused || last.activation() == Activation::NONE) &&
         find(is_fused ? shifted : separate, last,
              [&](const Match& found) { return found[x] == input; });
}

/// sqrt(2 / pi) * (x + 0.044715 * x^3), factored in any way.
Pattern tanh_gelu_argument() {
  constexpr float outer = 0.7978845608F;
  constexpr float inner = 0.044715F;
  const auto squared = [](const Pattern& factor) { return factor * square(x) | (factor * x) * x; };
  const auto cubed = [&](const Pattern& factor) {
    return factor * (op(POW, {x, 3}) | square(x) * x) | squared(factor) * x |
           (factor * x) * square(x);
  };
  return about(outer) * (x + cubed(about(inner))) |
         product(about(outer), x, squared(about(inner)) + 1) |
         (about(outer) * x + cubed(about(outer * inner))) |
         x * (squared(about(outer * inner)) + about(outer));
}

bool has_default_float_weights(Operator layer) {
  return layer[Role::weights].is_float() && layer[Role::weights].is_plain_constant() &&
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
  return part[Role::input] == whole[Role::input] && same_shape(part.result(), whole.result()) &&
         has_default_float_weights(part) && has_default_float_weights(whole) &&
         is_over_root_two(part[Role::bias], whole[Role::bias]) &&
         is_over_root_two(part[Role::weights], whole[Role::weights]);
}

}  // namespace

// RELU(x) + (x - |x|) * alpha * 0.5  ->  PRELU(x, alpha), as (x - |x|) / 2 is min(x, 0).
void fuse_prelu(Patch& patch, Operator op) {
  static const Pattern prelu =
      patterns::op(RELU, {x}) + product(x - patterns::op(ABS, {x}), constant(alpha), 0.5F);
  const auto match = find_elementwise(prelu, op);
  if (!match) return;
  patch.become(op, PRELU, {(*match)[x], (*match)[alpha]});
}

// 0.5 * x * (1 + Erf(x / sqrt 2))  ->  GELU(x), which is defined so.
void fuse_gelu(Patch& patch, Operator op) {
  static const Pattern gelu =
      product(0.5F, x, one_plus_erf(x * about(1 / root_two) | x / about(root_two)));
  const auto match = find_elementwise(gelu, op);
  if (!match) return;
  patch.become(op, GELU, {(*match)[x]}, patch.make(schema::CreateGeluOptions, false));
}

// 0.5 * x * (1 + TANH(the argument above))  ->  the approximate GELU(x), which is defined so.
void fuse_tanh_gelu(Patch& patch, Operator op) {
  static const auto unshared = [](const Pattern& step) {
    return where(step, [](Tensor tensor) { return tensor.has_one_reader(); });
  };
  static const Pattern gate = unshared(unshared(patterns::op(TANH, {tanh_gelu_argument()})) + 1);
  static const Pattern gelu = product(0.5F, x, gate);
  const auto match = find_elementwise(gelu, op);
  if (!match) return;
  patch.become(op, GELU, {(*match)[x]}, patch.make(schema::CreateGeluOptions, true));
}

// x * RELU6(x + 3) / 6  ->  HARD_SWISH(x).
void fuse_hard_swish(Patch& patch, Operator op) {
  static const Pattern sixth = about(1.0F / 6);
  static const Pattern line = (x * sixth | x / 6) + 0.5F;
  static const Pattern swish = product(x, ramp, sixth) | (x * ramp) / 6 | x * (ramp / 6) |
                               (x / 6) * ramp |
                               x * (patterns::op(RELU_0_TO_1, {line}) | clamped(line, 1));
  if (options_of(patch).has(Flag::decompose_hardswish)) return;
  const auto match = find(swish, op, [&](const Match& found) {
    return (!found[ramp] || is_ramp_of(found[ramp], found[x])) && same_shape(found[x], op.result());
  });
  if (!match || op.activation() != Activation::NONE) return;
  patch.become(op, HARD_SWISH, {(*match)[x]});
}

// 1 / SQRT(x)  ->  RSQRT(x). Quantised, the root is rounded and clamped, so that form stays.
void fuse_rsqrt(Patch& patch, Operator op) {
  static const Pattern rsqrt = 1 / patterns::op(SQRT, {x});
  const auto match = find_elementwise(rsqrt, op);
  if (!match) return;
  patch.become(op, RSQRT, {(*match)[x]});
}

// FC(x * (1 + Erf(y)), w)  ->  FC(GELU(x), 2 * w), where x and y are FULLY_CONNECTED of one input
// with y = x / sqrt 2. This is a GELU whose two factors a converter folded into the weights.
void replace_with_fc_gelu_fc(Patch& patch, Operator op) {
  static const Pattern layer = patterns::op(FULLY_CONNECTED, {});
  static const Pattern pattern =
      patterns::op(FULLY_CONNECTED, {named(x, layer) * one_plus_erf(named(scaled, layer))});
  const Tensor twice_gelu = op[Role::input];
  if (twice_gelu.made_by() != MUL || !twice_gelu.has_one_reader() || !has_default_float_weights(op))
    return;
  const auto match = find(pattern, op, [&](const Match& found) {
    return same_shape(found[x], twice_gelu) &&
           is_layer_over_root_two(found[scaled].producer(), found[x].producer());
  });
  if (!match || !patch.budget().spend_on_copy(op[Role::weights])) return;
  const auto doubled = kernels::scaled(patch.module(), op[Role::weights], {2}, 1);
  if (!doubled) return;

  const Tensor gelu = patch.op(GELU, {(*match)[x]}, patch.make(schema::CreateGeluOptions, false));
  patch.set_operand(op, Role::input, gelu);
  patch.set_operand(op, Role::weights,
                    patch.constant(TensorType::FLOAT32, *op[Role::weights].shape(), *doubled));
}

}  // namespace shaper::rewrite
