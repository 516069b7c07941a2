// FULLY_CONNECTED merged with its twin, or written as a matrix product.

#include <algorithm>
#include <functional>

#include "ir/tensor/constants.h"
#include "passes/edit/activations.h"
#include "passes/edit/reshape_target.h"
#include "passes/rewrite/fusions/fusion.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using namespace fusion;
using enum OpCode;

/// Stored weights pass through at most so many operators, such as DENSIFY and DEQUANTIZE.
constexpr int longest_decoding = 4;

bool keeps_leading_dims(Operator layer) {
  return layer.options<schema::FullyConnectedOptions>().keep_num_dims();
}

bool is_float_layer(Operator layer) {
  return layer[Role::input].is_float() && layer[Role::weights].is_float() &&
         layer.result().is_float() && layer.node().results.size() == 1 &&
         layer.node().options.scalar("weights_format") == 0;
}

/// Whether `tensor` is a constant, or is computed from constants alone.
bool is_fixed(const Module& module, Tensor tensor, int reach = longest_decoding) {
  if (is_constant(module, tensor.value())) return true;
  const Operator producer = tensor.producer();
  if (reach == 0 || !producer || producer.node().operands.size() > 2) return false;
  return std::ranges::all_of(producer.operands(), [&](Tensor operand) {
    return !operand || is_fixed(module, operand, reach - 1);
  });
}

/// An operand of BATCH_MATMUL.
struct Factor {
  Tensor tensor;
  bool adjoint = false;
};

/// The same factor, without a TRANSPOSE of just its last two axes.
Factor through_transpose(Factor factor) {
  const Operator transpose = factor.tensor.producer(TRANSPOSE);
  auto order = transpose[Role::permutation].numbers();
  if (!order || order->size() < 2) return factor;
  for (int64_t& axis : *order) axis += axis < 0 ? std::ssize(*order) : 0;
  std::iter_swap(order->end() - 1, order->end() - 2);
  if (!std::ranges::is_sorted(*order)) return factor;
  return {.tensor = transpose[Role::input], .adjoint = !factor.adjoint};
}

bool is_zero(Tensor bias) {
  const auto elements = bias.floats();
  return elements && std::ranges::all_of(*elements, [](float x) { return x == 0; });
}

std::vector<float> sum_of(std::vector<float> a, const std::vector<float>& b) {
  std::ranges::transform(a, b, a.begin(), std::plus{});
  return a;
}

}  // namespace

// FULLY_CONNECTED(x, v, a) + FULLY_CONNECTED(x, w, b)  ->  FULLY_CONNECTED(x, v + w, a + b),
// where neither has an activation or another reader.
void fuse_horizontal_fc_layers(Patch& patch, Operator op) {
  if (!reads_result_of(op, FULLY_CONNECTED)) return;
  const Operator left = op[Role::left].sole_producer(FULLY_CONNECTED);
  const Operator right = op[Role::right].sole_producer(FULLY_CONNECTED);
  const auto is_linear = [](Operator layer) {
    return is_float_layer(layer) && layer.activation() == Activation::NONE &&
           are_plain_weights(layer[Role::weights]);
  };
  if (!is_linear(left) || !is_linear(right) || !is_clamp(op.activation())) return;
  const Tensor input = left[Role::input];
  const Tensor v = left[Role::weights];
  const Tensor w = right[Role::weights];
  const Shape shape = v.shape();
  if (input != right[Role::input] || !shape || shape->size() != 2 || !same_shape(v, w) ||
      (keeps_leading_dims(left) != keeps_leading_dims(right) &&
       !same_shape(left.result(), right.result())))
    return;
  const auto units = static_cast<size_t>(shape->front().offset());
  const auto a = bias_elements(left[Role::bias], units);
  const auto b = bias_elements(right[Role::bias], units);
  // The sum takes the room of either.
  if (!a || !b || !(patch.budget().spend_on_copy(v) || patch.budget().spend_on_copy(w))) return;
  const std::vector<float> none;
  const auto weights = sum_of(v.floats().value_or(none), w.floats().value_or(none));
  const auto bias = sum_of(*a, *b);
  if (!all_finite(weights) || !all_finite(bias)) return;

  const bool has_bias = left[Role::bias] || right[Role::bias];
  patch.become_copy(op, left,
                    {input, patch.floats(*shape, weights),
                     has_bias ? patch.floats({shape->front()}, bias) : Tensor{}},
                    with_activation(patch, left, op.activation()));
}

// FULLY_CONNECTED(x, w, b)  ->  BATCH_MATMUL(x, w transposed) + b, for back ends whose layers need
// constant weights. Where the layer flattens, a RESHAPE does: after the product if the last axis
// of x is proven to be a row, and otherwise before it.
void replace_non_const_fc_with_batch_matmul(Patch& patch, Operator op) {
  const Tensor weights = op[Role::weights];
  const Tensor bias = op[Role::bias];
  const Activation activation = op.activation();
  if (!is_float_layer(op) || !is_clamp(activation) || is_fixed(patch.module(), weights)) return;
  const Shape matrix = weights.shape();
  const Shape result = op.result().shape();
  if (!matrix || matrix->size() != 2 || !result || result->size() < 2) return;
  if (bias && (!bias.is_float() || bias.rank() != 1)) return;

  const Dims input = op[Role::input].dims();
  const bool has_rows =
      input.size() >= 2 && (keeps_leading_dims(op) || input.back() == matrix->back());
  std::optional<std::vector<int64_t>> target;
  if (!has_rows || input.size() != result->size()) {
    target = portable_target(Dims{result->front(), has_rows ? result->back() : matrix->back()});
    if (!target || keeps_leading_dims(op)) return;
  }

  Tensor x = op[Role::input];
  if (target && !has_rows) x = patch.reshape_by(x, *target);
  const Factor left = through_transpose({.tensor = x});
  const Factor right = through_transpose({.tensor = weights, .adjoint = true});
  Tensor y =
      patch.op(BATCH_MATMUL, {left.tensor, right.tensor},
               patch.make(schema::CreateBatchMatMulOptions, left.adjoint, right.adjoint, false));
  if (target && has_rows) y = patch.reshape_by(y, *target);
  if (bias && !is_zero(bias)) {
    y = patch.op(ADD, {y, bias}, patch.make(schema::CreateAddOptions, activation, true));
  } else if (activation != Activation::NONE) {
    y = patch.op(operator_of(activation).value(), {y});
  }
  patch.replace(op.result(), y);
}

}  // namespace shaper::rewrite
