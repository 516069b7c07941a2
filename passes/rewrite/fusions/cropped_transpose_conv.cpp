// A TRANSPOSE_CONV that computes only what a SLICE keeps of it.

#include <algorithm>

#include "passes/rewrite/fusions/fusion.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using namespace fusion;
using schema::Padding;

enum Axis : uint8_t { batch, height, width, channel, rank };

std::optional<Numbers> static_sizes(Tensor tensor) {
  const Shape shape = tensor.shape();
  return shape && shape->size() == rank ? to_numbers(*shape) : std::nullopt;
}

/// The RELU of any kind that makes `tensor` for just one reader.
Operator sole_clamp(Tensor tensor) {
  for (const OpCode code : {OpCode::RELU, OpCode::RELU6, OpCode::RELU_N1_TO_1}) {
    if (const Operator clamp = tensor.sole_producer(code)) return clamp;
  }
  return {};
}

/// How many leading places of the full result a TRANSPOSE_CONV drops to give `size` along `axis`.
/// Nothing if the kernel refuses that size: the forward convolution must lead back to the input's.
std::optional<int64_t> dropped(Operator op, Axis axis, Padding padding, int64_t size) {
  const auto& options = op.options<schema::TransposeConvOptions>();
  const int64_t stride = axis == height ? options.stride_h() : options.stride_w();
  const auto filter = static_sizes(op[Role::filter]);
  const Shape input = op[Role::input].shape();
  if (stride <= 0 || !filter || !input || input->size() != rank) return std::nullopt;
  const int64_t taps = (*filter)[axis];
  const int64_t positions = (size + stride - (padding == Padding::SAME ? 1 : taps)) / stride;
  if ((*input)[axis] != positions) return std::nullopt;
  return std::max<int64_t>(((positions - 1) * stride) + taps - size, 0) / 2;
}

/// The padding under which `op` gives just the rows and columns of a part of its `whole` result.
std::optional<Padding> padding_for(Operator op, const Numbers& whole, const Numbers& begin,
                                   const Numbers& size) {
  const Padding old = op.options<schema::TransposeConvOptions>().padding();
  if (size[height] == whole[height] && size[width] == whole[width]) return old;
  for (const Padding padding : {Padding::VALID, Padding::SAME}) {
    const auto fits = [&](Axis axis) {
      const auto before = dropped(op, axis, old, whole[axis]);
      return before && dropped(op, axis, padding, size[axis]) == *before + begin[axis];
    };
    if (fits(height) && fits(width)) return padding;
  }
  return std::nullopt;
}

/// The part in the shape `dims` that starts at row `first` of a plain FLOAT32 constant.
Tensor rows_of(Patch& patch, Tensor constant, int64_t first, const Dims& dims) {
  const size_t row = static_cast<size_t>(product(part(dims, 1)).offset()) * sizeof(float);
  const Bytes rows = constant.data().subspan(static_cast<size_t>(first) * row,
                                             static_cast<size_t>(dims[0].offset()) * row);
  return patch.constant(TensorType::FLOAT32, dims, patch.module().storage.keep(rows));
}

}  // namespace

// SLICE(TRANSPOSE_CONV(shape, w, x, b))  ->  TRANSPOSE_CONV(smaller shape, w', x, b').
// Channels go with their filters. Rows and columns go only where a padding mode drops just those,
// as the operator has no explicit padding. The new shape is a constant, so sizes must be static.
// An activation between the two works on each element alone, and follows the result.
void fuse_slice_with_tconv(Patch& patch, Operator op) {
  const Operator clamp = sole_clamp(op[Role::input]);
  const Operator conv = (clamp ? clamp : op)[Role::input].sole_producer(OpCode::TRANSPOSE_CONV);
  if (!same_encoding(conv.result(), op.result()) || (clamp && !applies_clamp(conv))) return;
  const auto whole = static_sizes(conv.result());
  const auto size = static_sizes(op.result());
  const auto begin = op[Role::begin].numbers();
  if (!whole || !size || !begin || begin->size() != rank || (*size)[batch] != (*whole)[batch])
    return;
  for (const Axis axis : {batch, height, width, channel}) {
    if ((*size)[axis] <= 0 || (*begin)[axis] < 0 || (*begin)[axis] > (*whole)[axis] - (*size)[axis])
      return;
  }
  const auto padding = padding_for(conv, *whole, *begin, *size);
  if (!padding) return;

  Tensors operands = conv.operands();
  if (const int64_t channels = (*size)[channel]; channels != (*whole)[channel]) {
    const Tensor filter = conv[Role::filter];
    const Tensor bias = conv[Role::bias];
    const Shape shape = filter.shape();
    if (!shape || !are_plain_weights(filter) || (bias && !are_plain_weights(bias)) ||
        !patch.budget().spend_on_copy(filter))
      return;
    operands[conv.slot(Role::filter)] =
        rows_of(patch, filter, (*begin)[channel], Dims{channels} + part(*shape, 1));
    if (bias) operands[conv.slot(Role::bias)] = rows_of(patch, bias, (*begin)[channel], {channels});
  }
  operands[conv.slot(Role::output_shape)] = patch.int32s(*size);
  const Record options = patch.with_option(conv, "padding", static_cast<int64_t>(*padding));
  if (clamp) {
    const Tensor cropped = patch.op(OpCode::TRANSPOSE_CONV, operands, options);
    patch.become(op, clamp.code(), {cropped});
  } else {
    patch.become_copy(op, conv, operands, options);
  }
}

}  // namespace shaper::rewrite
