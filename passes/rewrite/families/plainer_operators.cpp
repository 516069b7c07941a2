// Operators whose extra operand makes no difference become the plainer kind, which more backends
// run and which quantises better.

#include <algorithm>
#include <array>

#include "passes/rewrite/layout.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;

/// How many changes of layout are looked through, on either side of a PADV2.
constexpr int most_layout_changes = 4;

bool is_never_negative(Tensor tensor) {
  constexpr std::array always{RELU, RELU6, RELU_0_TO_1, ABS, LOGISTIC};
  // In recurrent operators, the option of that name is not the last step.
  constexpr std::array end_in_activation{ADD,
                                         SUB,
                                         MUL,
                                         DIV,
                                         CONV_2D,
                                         DEPTHWISE_CONV_2D,
                                         FULLY_CONNECTED,
                                         MAX_POOL_2D,
                                         AVERAGE_POOL_2D};
  Operator op = tensor.producer();
  for (int step = 0; step < most_layout_changes && (op.is(TRANSPOSE) || layout::viewed(op)); ++step)
    op = op.operand(0).producer();
  return std::ranges::count(always, op.code()) > 0 ||
         (std::ranges::count(end_in_activation, op.code()) > 0 &&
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
  Tensor padded = pool.operand(0);
  layout::Permutation axes{0, 1, 2, 3};
  for (int step = 0; step < most_layout_changes; ++step) {
    const Operator transpose = padded.sole_producer(TRANSPOSE);
    const auto permutation = layout::permutation_of(transpose);
    if (!permutation || permutation->size() != axes.size()) break;
    axes = layout::compose(*permutation, axes);
    padded = transpose.operand(0);
  }
  const Operator pad = padded.sole_producer(PADV2);
  const Shape input = pad.operand(0).shape();
  const auto amounts = pad.operand(1).numbers();
  const auto fill = pad.operand(2).single_float();
  if (!input || input->size() != axes.size() || !amounts || amounts->size() != 2 * axes.size() ||
      !fill || !(*fill <= 0) || !is_never_negative(pad.operand(0)))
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
  const Tensor fill = pad.operand(2);
  return !pad.result().is_quantized() && fill.is_plain_constant() &&
         std::ranges::all_of(fill.data(), [](uint8_t byte) { return byte == 0; });
}

}  // namespace

// PADV2(x, amounts, 0)  ->  PAD(x, amounts).
// MAX_POOL_2D(PADV2(x, amounts, c))  ->  MAX_POOL_2D(PAD(x, amounts)), where c <= 0 <= x and each
// window holds an element of x, so that neither fill wins. Transposes may lie between them.
bool substitute_padv2_to_pad(Rewriter& rewriter, Operator op) {
  const Operator pad = op.is(PADV2) ? op : pad_hidden_by(op);
  if (!pad || (op.is(PADV2) && !fills_with_zero(op))) return false;
  rewriter.become(pad, PAD, {pad.operand(0), pad.operand(1)},
                  rewriter.make(schema::CreatePadOptions));
  return true;
}

// SPLIT_V(x, sizes, axis)  ->  SPLIT(axis, x), where all pieces have the same size.
bool substitute_splitv_to_split(Rewriter& rewriter, Operator op) {
  using enum TensorType;
  // Older kernels of SPLIT lack INT64, which SPLIT_V has.
  constexpr std::array splittable{FLOAT32, INT32, INT16, INT8, UINT8};
  const ValueIds& pieces = op.node().results;
  const auto is_like_first = [&](ValueId id) {
    return same_shape(rewriter.tensor(id), op.result());
  };
  if (pieces.empty() || std::ranges::count(splittable, op.operand(0).type()) == 0 ||
      op.operand(2).type() != INT32 || !std::ranges::all_of(pieces, is_like_first))
    return false;
  const Record options =
      rewriter.make(schema::CreateSplitOptions, static_cast<int32_t>(pieces.size()));
  rewriter.become(op, SPLIT, {op.operand(2), op.operand(0)}, options);
  return true;
}

}  // namespace shaper::rewrite
