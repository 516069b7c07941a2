// Padding in the form that the most backends run, and that quantises best.

#include <algorithm>
#include <array>

#include "passes/rewrite/fusions/fusion.h"
#include "passes/rewrite/narrowing.h"
#include "passes/rewrite/table.h"
#include "passes/rewrite/views/view.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;

/// How many changes of layout are looked through, on either side of a PADV2.
constexpr int most_layout_changes = 4;

bool is_never_negative(Tensor tensor) {
  constexpr std::array always{RELU, RELU6, RELU_0_TO_1, ABS, LOGISTIC};
  Operator op = tensor.producer();
  for (int step = 0; step < most_layout_changes; ++step) {
    const Tensor moved = op.is(TRANSPOSE) ? op[Role::input] : viewed(op);
    if (!moved) break;
    op = moved.producer();
  }
  // Old runtimes ignore the activation of a TRANSPOSE_CONV.
  return std::ranges::count(always, op.code()) > 0 ||
         (fusion::applies_clamp(op) && !op.is(TRANSPOSE_CONV) &&
          (op.activation() == Activation::RELU || op.activation() == Activation::RELU6));
}

/// Whether each window along an axis of `size` elements holds one that is not padding.
bool windows_reach_data(Dim size, int64_t front, int64_t back, int64_t filter,
                        schema::Padding padding) {
  if (front == 0 && back == 0) return true;
  const bool has_data = proven(at_least(size, 1));
  if (padding == schema::Padding::VALID)
    return has_data ? std::max(front, back) < filter : front + back < filter;
  // These windows also hang over the ends.
  return has_data && front + (filter - 1) / 2 < filter && back + filter / 2 < filter;
}

/// The PADV2 that only this MAX_POOL_2D reads, if no maximum is ever its fill or a 0 in its place.
Operator pad_hidden_by(Operator pool) {
  Tensor padded = pool[Role::input];
  Order axes{0, 1, 2, 3};
  for (int step = 0; step < most_layout_changes; ++step) {
    const Operator transpose = padded.sole_producer(TRANSPOSE);
    const auto permutation = permutation_of(transpose);
    if (!permutation || permutation->size() != axes.size()) break;
    axes = compose(*permutation, axes);
    padded = transpose[Role::input];
  }
  const Operator pad = padded.sole_producer(PADV2);
  const Shape input = pad[Role::input].shape();
  const auto amounts = pad[Role::paddings].numbers();
  const auto fill = pad[Role::fill].single_float();
  if (!input || input->size() != axes.size() || !amounts || amounts->size() != 2 * axes.size() ||
      !fill || !(*fill <= 0) || !is_never_negative(pad[Role::input]))
    return {};

  const auto& options = pool.options<schema::Pool2DOptions>();
  const std::array filter{1, options.filter_height(), options.filter_width(), 1};
  for (size_t pooled = 0; pooled < axes.size(); ++pooled) {
    const size_t axis = axes[pooled];
    if (!windows_reach_data((*input)[axis], (*amounts)[2 * axis], (*amounts)[2 * axis + 1],
                            filter.at(pooled), options.padding()))
      return {};
  }
  return pad;
}

bool fills_with_zero(Operator pad) {
  const Tensor fill = pad[Role::fill];
  return !pad.result().is_quantized() && fill.is_plain_constant() &&
         std::ranges::all_of(fill.data(), [](uint8_t byte) { return byte == 0; });
}

}  // namespace

// PADV2(x, amounts, 0)  ->  PAD(x, amounts).
// MAX_POOL_2D(PADV2(x, amounts, c))  ->  MAX_POOL_2D(PAD(x, amounts)), where c <= 0 <= x and each
// window holds an element of x, so that neither fill wins. Transposes may lie between them.
void substitute_padv2_to_pad(Patch& patch, Operator op) {
  const Operator pad = op.is(PADV2) ? op : pad_hidden_by(op);
  if (!pad || (op.is(PADV2) && !fills_with_zero(op))) return;
  patch.become(pad, PAD, {pad[Role::input], pad[Role::paddings]},
               patch.make(schema::CreatePadOptions));
}

// PAD(x, INT64 amounts)  ->  PAD(x, INT32 amounts); likewise its kin.
void narrow_paddings(Patch& patch, Operator op) {
  const Tensor paddings = op[Role::paddings];
  const auto amounts = narrow_numbers(paddings);
  if (!amounts) return;
  patch.set_operand(op, Role::paddings, patch.int32s(*paddings.shape(), *amounts));
}

}  // namespace shaper::rewrite
