// A product is linear in each operand, so a scale of one operand or of the result may stand at any
// of the three. It goes where it costs least: into weights, into another scale, or on the fewest
// elements.

#include <algorithm>
#include <cmath>

#include "passes/analysis/inner_loops.h"
#include "passes/evaluate/kernels.h"
#include "passes/rewrite/fusions/fusion.h"
#include "passes/rewrite/table.h"
#include "passes/rewrite/views/view.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;

/// A scale beyond this or its reciprocal may be there to keep a product in range, so it stays.
constexpr float largest_moved_scale = 256;
constexpr int most_moves_skipped = 6;
/// What a dynamic size counts as: more than the depth of an attention's head, so that its queries
/// are smaller than its scores.
constexpr int64_t typical_length = 256;

bool is_moderate_scale(float factor) {
  return std::abs(factor) <= largest_moved_scale && std::abs(factor) >= 1 / largest_moved_scale;
}

/// A FLOAT32 MUL or DIV by one moderate number.
struct Scaling {
  Operator op;
  Tensor input;
  float factor = 1;

  static std::optional<Scaling> of(Operator op) {
    if ((!op.is(MUL) && !op.is(DIV)) || op.activation() != Activation::NONE) return std::nullopt;
    const auto step = fusion::with_constant(op);
    const auto number = step ? step->constant.single_float() : std::nullopt;
    if (!step || !number || !is_moderate_scale(*number) || !same_shape(step->input, op.result()) ||
        (op.is(DIV) && step->constant != op[Role::right]))
      return std::nullopt;
    return Scaling{.op = op, .input = step->input, .factor = op.is(DIV) ? 1 / *number : *number};
  }
};

/// The tensor before the views and transposes that make `tensor`. Null if any of these has a second
/// reader, which would see a change of scale.
Tensor private_origin(Tensor tensor) {
  for (int step = 0; tensor.has_one_reader(); ++step) {
    const Operator op = tensor.producer();
    if (step == most_moves_skipped || !is_reshape_or_transpose(op)) return tensor;
    tensor = op[Role::input];
  }
  return {};
}

/// An unranked tensor may have any size.
bool is_smaller(Tensor a, Tensor b) {
  return a.shape() &&
         (!b.shape() || nominal_count(a, typical_length) < nominal_count(b, typical_length));
}

/// Multiplies the constants in these slots of `op`, if all can be. An omitted one stays so.
bool scale_constants(Patch& patch, Operator op, std::initializer_list<size_t> slots, float factor) {
  Tensors operands = op.operands();
  const auto can_change = [&](size_t slot) {
    const Tensor constant = op.operand(slot);
    return !constant ||
           (fusion::are_plain_weights(constant) && patch.budget().allows_copy(constant));
  };
  if (!std::ranges::all_of(slots, can_change)) return false;
  std::vector<std::pair<size_t, Bytes>> scaled;
  for (const size_t slot : slots) {
    if (!op.operand(slot)) continue;
    patch.budget().book_copy(operands[slot]);
    const auto data = kernels::scaled(patch.module(), operands[slot], {factor}, 1);
    if (!data) return false;
    scaled.emplace_back(slot, *data);
  }
  for (const auto& [slot, data] : scaled)
    operands[slot] = patch.constant(TensorType::FLOAT32, *operands[slot].shape(), data);
  patch.change(op, operands, op.node().options);
  return true;
}

/// Scales the result of a layer with weights, by way of those.
bool scale_layer(Patch& patch, Operator layer, float factor) {
  if (!layer.is(FULLY_CONNECTED) && !layer.is(CONV_2D) && !layer.is(DEPTHWISE_CONV_2D))
    return false;
  const size_t weights = layer.slot(layer.is(FULLY_CONNECTED) ? Role::weights : Role::filter);
  return layer.activation() == Activation::NONE && layer.node().results.size() == 1 &&
         scale_constants(patch, layer, {weights, layer.slot(Role::bias)}, factor);
}

/// Scales an operand of `product` without a new operator.
bool absorb_scale(Patch& patch, Operator product, Role role, float factor) {
  if (product[role].is_plain_constant())
    return scale_constants(patch, product, {product.slot(role)}, factor);
  const Operator origin = private_origin(product[role]).producer();
  const auto scaling = Scaling::of(origin);
  if (!scaling) return scale_layer(patch, origin, factor);
  const std::array merged{scaling->factor * factor};
  if (!is_moderate_scale(merged[0])) return false;
  patch.become(origin, MUL, {scaling->input, patch.floats({}, merged)});
  return true;
}

/// Scales an operand of `product` by a new MUL, if it has fewer elements than `scaling` has.
bool scale_if_smaller(Patch& patch, Operator product, Role role, const Scaling& scaling) {
  const Tensor operand = product[role];
  // Weights that are computed from constants are compressed ones, which XNNPACK unpacks just once.
  if (operand.is_plain_constant() || operand.made_by() == DEQUANTIZE ||
      operand.made_by() == DENSIFY || !is_smaller(operand, scaling.input))
    return false;
  patch.move_to(product);
  const Tensor factor = patch.floats({}, std::array{scaling.factor});
  patch.set_operand(product, role, patch.op(MUL, {operand, factor}));
  return true;
}

bool is_float_product(Operator op) {
  return op.is(BATCH_MATMUL) && op[Role::left].is_float() && op[Role::right].is_float();
}

/// The smaller one first.
std::array<Role, 2> operands_by_size(Operator product) {
  if (is_smaller(product[Role::right], product[Role::left])) return {Role::right, Role::left};
  return {Role::left, Role::right};
}

bool move_between_operands(Patch& patch, Operator product, Role from, Role to) {
  const auto scaling = Scaling::of(private_origin(product[from]).producer());
  if (!scaling || !patch.can_replace(scaling->op.result(), scaling->input)) return false;
  if (!absorb_scale(patch, product, to, scaling->factor) &&
      !scale_if_smaller(patch, product, to, *scaling))
    return false;
  patch.replace(scaling->op.result(), scaling->input);
  return true;
}

bool move_into_product(Patch& patch, Operator product, const Scaling& scaling) {
  if (!is_float_product(product)) return false;
  const auto [smaller, larger] = operands_by_size(product);
  return absorb_scale(patch, product, smaller, scaling.factor) ||
         absorb_scale(patch, product, larger, scaling.factor) ||
         scale_if_smaller(patch, product, smaller, scaling);
}

}  // namespace

// BATCH_MATMUL(q, k * s)  ->  BATCH_MATMUL(q * s, k), if q is smaller or takes the scale for free.
// BATCH_MATMUL(q, k) * s  ->  the same.
// LAYER(x, w, b) * s  ->  LAYER(x, w * s, b * s).
// Views and transposes may lie in between. Each step removes an operator or makes one smaller.
void move_scales(Patch& patch, Operator op) {
  if (is_float_product(op)) {
    const auto [smaller, larger] = operands_by_size(op);
    if (!move_between_operands(patch, op, larger, smaller))
      move_between_operands(patch, op, smaller, larger);
    return;
  }
  const auto scaling = Scaling::of(op);
  if (!scaling || !patch.can_replace(op.result(), scaling->input)) return;
  const Operator origin = private_origin(scaling->input).producer();
  if (!scale_layer(patch, origin, scaling->factor) && !move_into_product(patch, origin, *scaling))
    return;
  patch.replace(op.result(), scaling->input);
}

}  // namespace shaper::rewrite
