// Activation functions that a converter spelled out in arithmetic.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "passes/rewrite/pattern.h"
#include "passes/rewrite/table.h"
#include "passes/target/rank_limits.h"

namespace shaper::rewrite {
namespace {

using namespace patterns;
using enum OpCode;

constexpr Slot alpha{1};
constexpr Slot scaled{2};

constexpr float root_two = std::numbers::sqrt2_v<float>;

/// Matches `op` as a function of each element of x: no constant broadcasts x to another shape.
std::optional<Match> find_elementwise(const Pattern& pattern, Operator op) {
  const auto match =
      find(pattern, op, [&](const Match& found) { return same_shape(found[x], op.result()); });
  return match && op.activation() == Activation::NONE ? match : std::nullopt;
}

Pattern one_plus_erf(const Pattern& argument) { return tensorflow("Erf", {argument}) + 1; }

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
bool fuse_prelu(Rewriter& rewriter, Operator op) {
  static const Pattern prelu =
      patterns::op(RELU, {x}) + product(x - patterns::op(ABS, {x}), constant(alpha), 0.5F);
  const auto match = find_elementwise(prelu, op);
  if (!match || op.result().shape()->size() > portable_rank(PRELU)) return false;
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
  const Tensor twice_gelu = op[Role::input];
  if (!twice_gelu.has_one_reader() || !has_default_float_weights(op)) return false;
  const auto match = find(pattern, op, [&](const Match& found) {
    return same_shape(found[x], twice_gelu) &&
           is_layer_over_root_two(found[scaled].producer(), found[x].producer());
  });
  if (!match || !rewriter.budget().spend_on_copy(op[Role::weights])) return false;
  std::vector<float> weights = *op[Role::weights].floats();
  for (float& weight : weights) weight *= 2;
  if (!std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); }))
    return false;

  const Tensor gelu =
      rewriter.add(GELU, {(*match)[x]}, rewriter.make(schema::CreateGeluOptions, false));
  rewriter.set_operand(op, Role::input, gelu);
  rewriter.set_operand(op, Role::weights, rewriter.floats(*op[Role::weights].shape(), weights));
  return true;
}

}  // namespace shaper::rewrite
