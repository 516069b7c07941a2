#include "passes/target/tables/gpu_axes.h"

#include "passes/target/partitions.h"
#include "passes/target/tables/common_limits.h"

namespace shaper::gpu {
namespace {

using when::dims;

/// Where an operand must lie to be broadcast to `result`.
Axes wanted_for(Tensor operand, Tensor result) {
  return placed(at_rank(dims(operand), result.rank()));
}

bool is_in_place(Tensor operand, Tensor result) {
  return operand.rank() == result.rank() || placed(operand) == wanted_for(operand, result);
}

std::vector<int64_t> numbers_in(Tensor list) {
  return list.numbers().value_or(std::vector<int64_t>{});
}

}  // namespace

Axes placed(const Dims& dims) {
  switch (dims.size()) {
    case 0: return {1, 1, 1, 1};
    case 1: return {dims[0], 1, 1, 1};
    case 2: return {dims[0], 1, 1, dims[1]};
    case 3: return {dims[0], 1, dims[1], dims[2]};
    default: return {dims[0], dims[1], dims[2], dims[3]};
  }
}

Axes placed(Tensor tensor) { return placed(dims(tensor)); }

bool is_stored(Operator op, Tensor tensor) {
  return tensor &&
         (is_constant(op.module(), tensor.value()) || widens_half_weights(tensor.producer()));
}

bool is_computed(Operator op, Tensor tensor) { return tensor && !is_stored(op, tensor); }

bool has_spare_channels(Tensor tensor) {
  return placed(tensor)[channels].number().value_or(1) % 4 != 0;
}

// Two computed operands are reshaped to fit. A constant of real numbers gets its 1s in front, and
// one of integers is placed like a computed tensor.
bool misplaces_operands(Operator elementwise) {
  const bool is_first = is_stored(elementwise, elementwise.operand(0));
  const Tensor constant = elementwise.operand(is_first ? 0 : 1);
  const Tensor other = elementwise.operand(is_first ? 1 : 0);
  const Tensor result = elementwise.result();
  if (!is_stored(elementwise, constant)) return false;
  if (!is_in_place(other, result)) return true;
  if (product(dims(constant)) == 1) return false;
  if (!constant.is_float() && !constant.is_quantized()) return !is_in_place(constant, result);
  const Axes given = placed(at_rank(dims(constant), 4));
  return given != wanted_for(constant, result) || (given[batch] != 1 && placed(other)[batch] == 1);
}

bool misplaces_condition(Operator select) {
  return select.is(OpCode::SELECT_V2) && !is_in_place(select[Role::condition], select.result());
}

// Three pairs are taken for the height, width and channels, and the batch is padded by 1. A batch
// of 1 is never looked at.
bool misplaces_paddings(Operator pad) {
  const bool has_batch = placed(pad[Role::input])[batch] != 1;
  const bool gains_batch = placed(pad.result())[batch] != 1;
  return gains_batch && (pad.result().rank() == 3 || !has_batch);
}

// It counts the axis as if the 1s were in front.
bool misplaces_sum(Operator cumsum) {
  const std::vector<int64_t> axis = numbers_in(cumsum[Role::axis]);
  const Tensor input = cumsum[Role::input];
  if (axis.size() != 1 || axis[0] < 0) return true;
  return axis[0] == 0 && (input.rank() == 4) == (placed(input)[batch] == 1);
}

// It multiplies along the channels, and reshapes the product only for weights of floats.
bool misplaces_rows(Operator fully_connected) {
  const Tensor weights = fully_connected[Role::weights];
  Axes rows = placed(fully_connected[Role::input]);
  if (rows[channels] != limits::size_of(weights, 1)) return true;
  rows[channels] = limits::size_of(weights, 0);
  return weights.is_quantized() && is_stored(fully_connected, weights) &&
         rows != placed(fully_connected.result());
}

// The start gets its 0s in front, so the first number misses the batch.
bool misplaces_update(Operator update_slice) {
  const Tensor input = update_slice[Role::input];
  return input.rank() < 4 && placed(input)[batch] != placed(update_slice[Role::update])[batch];
}

// It crops as a convolution of the same input would pad, whatever size the output has.
bool misplaces_crop(Operator transpose_conv) {
  const auto& options = transpose_conv.options<schema::TransposeConvOptions>();
  if (options.padding() != schema::Padding::SAME) return false;
  const auto differs = [&](int64_t axis, int64_t stride) {
    const Dim last = limits::size_of(transpose_conv[Role::input], axis) - 1;
    const Dim filter = limits::size_of(transpose_conv[Role::filter], axis);
    const Dim wanted = last * stride + filter - limits::size_of(transpose_conv.result(), axis);
    const Dim cropped = filter - floor_mod(last, stride) - 1;
    return floor_div(max(wanted, 0), 2) != floor_div(max(cropped, 0), 2);
  };
  return differs(height, options.stride_h()) || differs(width, options.stride_w());
}

bool misplaces_ones(Operator one_hot) {
  const Dims& indices = dims(one_hot[Role::indices]);
  const int64_t axis = one_hot.options<schema::OneHotOptions>().axis();
  return indices.empty() || (indices.size() == 3 && indices[1] != 1) ||
         (axis != -1 && axis != std::ssize(indices));
}

bool takes_slopes(Operator prelu) {
  const Dims& slopes = dims(prelu[Role::alpha]);
  Axes image = placed(prelu[Role::input]);
  if (slopes.empty()) return false;
  if (product(slopes) == slopes.back()) return slopes.back() == image[channels];
  image[batch] = 1;
  return slopes.size() > 2 && placed(at_rank(slopes, 4)) == image;
}

bool works_along_channels(Operator op, Role axes) {
  const auto count = static_cast<int64_t>(op[Role::input].rank());
  return count > 1 && std::ranges::any_of(numbers_in(op[axes]), [&](int64_t axis) {
           return axis == -1 || axis == count - 1;
         });
}

// It does not clamp the bounds, and takes the operator if the sizes that they give are the
// result's. One range too few is taken for the last axes.
Slicing slicing_of(Operator strided_slice) {
  const auto& options = strided_slice.options<schema::StridedSliceOptions>();
  const Dims& sizes = dims(strided_slice[Role::input]);
  const Dims& taken = dims(strided_slice.result());
  const std::vector<int64_t> begins = numbers_in(strided_slice[Role::begin]);
  const std::vector<int64_t> ends = numbers_in(strided_slice[Role::end]);
  const std::vector<int64_t> strides = numbers_in(strided_slice[Role::strides]);
  const size_t skipped = sizes.size() - begins.size();
  if (skipped > 1 || taken.size() != sizes.size() || ends.size() != begins.size() ||
      strides.size() != begins.size() || (skipped == 1 && taken[0] != sizes[0]))
    return Slicing::refused;
  bool is_shifted = skipped == 1 && taken != sizes;
  for (size_t axis = skipped; axis < sizes.size(); ++axis) {
    const auto bound = [&](int64_t given, int32_t mask, Dim open) {
      if ((static_cast<uint32_t>(mask) >> axis & 1U) != 0) return open;
      return given < 0 ? sizes[axis] + given : given;
    };
    const Dim begin = bound(begins[axis - skipped], options.begin_mask(), 0);
    const Dim end = bound(ends[axis - skipped], options.end_mask(), sizes[axis]);
    const int64_t stride = strides[axis - skipped];
    if (stride <= 0) return Slicing::refused;
    const Dim count = ceil_div(end - begin, stride);
    if (count.is_number() && taken[axis].is_number() && count != taken[axis])
      return Slicing::refused;
    is_shifted |= begin.number().value_or(0) < 0;
  }
  return is_shifted ? Slicing::wrong : Slicing::right;
}

}  // namespace shaper::gpu
