#include "passes/target/tables/gpu_neighbours.h"

#include <limits>

#include "passes/analysis/movement.h"
#include "passes/analysis/signs.h"
#include "passes/target/tables/common_limits.h"
#include "passes/target/tables/gpu_axes.h"

namespace shaper::gpu {
namespace {

using enum OpCode;

/// Searches through chains of operators end here, so that a question takes bounded time.
constexpr int longest_chain = 12;
constexpr float minus_infinity = -std::numeric_limits<float>::infinity();

/// The one operator that reads the result, be it twice.
Operator only_reader(Operator op) {
  const auto& uses = op.result().value().uses;
  const bool is_one = !uses.empty() && uses.size() <= 2 && uses.front().node == uses.back().node;
  return is_one ? reader_at(op, uses.front()) : Operator{};
}

bool changes_nothing(Operator op) {
  const bool may_change_nothing =
      op.is(RESHAPE) || is_slice(op) || op.is(RESIZE_BILINEAR) || op.is(RESIZE_NEAREST_NEIGHBOR);
  return may_change_nothing && placed(op.operand(0)) == placed(op.result());
}

/// The accelerator removes these before it merges.
bool is_removed(Operator op) { return changes_nothing(op) && !op.result().value().is_output(); }

Operator skip_removed(Operator reader) {
  for (int step = 0; step < longest_chain && is_removed(reader); ++step)
    reader = only_reader(reader);
  return reader;
}

Operator next_after(Operator op) { return skip_removed(only_reader(op)); }

/// The computed operand of a MUL or ADD by one constant, or by one for each channel.
Tensor scaled_or_shifted(Operator op) {
  if ((!op.is(MUL) && !op.is(ADD)) || !op.result().is_float()) return {};
  if (op.operand(0) == op.operand(1)) return op.is(ADD) ? op.operand(0) : Tensor{};
  const bool is_first = is_stored(op, op.operand(0));
  const Tensor constant = op.operand(is_first ? 0 : 1);
  const Dims& sizes = when::dims(constant);
  const bool is_by_channel = sizes.empty() || product(sizes) == sizes.back();
  return is_stored(op, constant) && is_by_channel ? op.operand(is_first ? 1 : 0) : Tensor{};
}

/// x + x becomes x * 2.
bool scales(Operator op) { return op.is(MUL) || op.operand(0) == op.operand(1); }

bool widens(Operator op) {
  return placed(scaled_or_shifted(op))[channels] != placed(op.result())[channels];
}

/// A product of floats with stored weights. Those of INT8 matrices have a kernel of their own.
bool is_layer(Operator op) {
  const bool is_matrix =
      op.is(FULLY_CONNECTED) || (op.is(BATCH_MATMUL) && op.operand(1).rank() == 2);
  if (!is_matrix && !op.is(CONV_2D) && !op.is(DEPTHWISE_CONV_2D) && !op.is(TRANSPOSE_CONV))
    return false;
  const Tensor weights = op.operand(1);
  const bool is_pointwise = op.is(CONV_2D) && placed(weights)[height] * placed(weights)[width] == 1;
  return op.result().is_float() && is_stored(op, weights) &&
         (weights.is_float() || !(is_matrix || is_pointwise));
}

/// FULLY_CONNECTED becomes one where its input has a height or a width.
bool is_convolution(Operator op) {
  const Axes input = placed(op.operand(0));
  return op.is(CONV_2D) || (op.is(FULLY_CONNECTED) && input[height] * input[width] != 1);
}

bool has_groups(Operator op) {
  const Dim depth = placed(op.operand(1))[channels];
  return op.is(CONV_2D) && depth != 1 && depth != placed(op.operand(0))[channels];
}

/// Whether the result comes straight from a layer, once that has absorbed what lies between. All
/// MULs are merged before any ADD.
bool ends_layer(Operator op, bool for_scale) {
  for (int step = 0; step < longest_chain && op.activation() == Activation::NONE; ++step) {
    if (is_layer(op)) {
      return !op.is(FULLY_CONNECTED) || placed(op.operand(0))[width] == placed(op.result())[width];
    }
    const Tensor from = is_removed(op) ? op.operand(0) : scaled_or_shifted(op);
    if (!from || (for_scale && !is_removed(op) && !scales(op))) return false;
    if (only_reader(from.producer()) != op) return false;
    op = from.producer();
  }
  return false;
}

/// The axes along which a PAD of floats at rank 4 adds something, as bits.
unsigned padded_axes(Operator op) {
  if ((!op.is(PAD) && !op.is(PADV2)) || !op.result().is_float() || op.result().rank() != 4)
    return 0;
  const Axes before = placed(op.operand(0));
  const Axes after = placed(op.result());
  unsigned axes = 0;
  for (unsigned axis = 0; axis < 4; ++axis) axes |= before[axis] != after[axis] ? 1U << axis : 0;
  return axes;
}

bool pads_image(Operator op) {
  const unsigned axes = padded_axes(op);
  return axes != 0 && (axes & ~(1U << height | 1U << width)) == 0;
}

/// The window or ADD that takes over the work of a PAD.
Operator absorbs_pad(Operator pad, Operator reader) {
  if (padded_axes(pad) == 1U << channels) {
    const auto amounts = pad[Role::paddings].numbers();
    const bool appends =
        amounts && (*amounts)[size_t{2} * channels] == 0 && !has_spare_channels(pad.operand(0));
    const bool adds_two = reader.is(ADD) && reader.operand(0) != reader.operand(1) &&
                          is_computed(reader, reader.operand(0)) &&
                          is_computed(reader, reader.operand(1));
    return appends && adds_two ? reader : Operator{};
  }
  if (!pads_image(pad)) return {};
  for (int step = 0; step < longest_chain && pads_image(reader); ++step)
    reader = next_after(reader);
  const bool has_window = reader.is(MAX_POOL_2D) || reader.is(AVERAGE_POOL_2D) ||
                          reader.is(DEPTHWISE_CONV_2D) || reader.is(CONV_2D) ||
                          (is_layer(reader) && is_convolution(reader));
  return has_window ? reader : Operator{};
}

/// The layer whose weights or bias take over a MUL or ADD before it.
Operator absorbs_constant(Operator op, Operator reader) {
  if (!scaled_or_shifted(op) || op.activation() != Activation::NONE) return {};
  bool shifts = !scales(op);
  bool is_padded = false;
  for (int step = 0; step < longest_chain && !is_layer(reader); ++step) {
    if (pads_image(reader)) {
      is_padded = true;
    } else if (!scaled_or_shifted(reader) || reader.activation() != Activation::NONE ||
               (!scales(op) && scales(reader))) {
      return {};
    } else {
      shifts |= !scales(reader);
    }
    reader = next_after(reader);
  }
  if (!is_layer(reader)) return {};
  if (!shifts) return reader;
  is_padded |= reader.is(CONV_2D) &&
               placed(reader.operand(1))[height] * placed(reader.operand(1))[width] != 1 &&
               reader.options<schema::Conv2DOptions>().padding() == schema::Padding::SAME;
  return is_convolution(reader) && !is_padded && !has_groups(reader) ? reader : Operator{};
}

bool absorbs_reader(Operator op, Operator reader) {
  return scaled_or_shifted(reader) && ends_layer(op, scales(reader));
}

/// Whether the channels that only fill up the last four hold something else than 0.
bool fills_spare_channels(Tensor tensor) {
  Operator op = tensor.producer();
  if (op.is(SQRT)) op = op.operand(0).producer();
  if (op.is(EXP) || op.is(LOGISTIC)) return true;
  return (op.is(ADD) || op.is(MAXIMUM)) && limits::any_operand(op, [](Tensor operand) {
           return operand.single_float().value_or(0) > 0;
         });
}

bool sums_channels(Operator reader, size_t slot) {
  if (reader.is(SUM) || reader.is(MEAN)) return works_along_channels(reader, Role::axes);
  return slot == reader.slot(reader.is(BATCH_MATMUL) ? Role::left : Role::input) &&
         (reader.is(CONV_2D) || reader.is(TRANSPOSE_CONV) || reader.is(FULLY_CONNECTED) ||
          reader.is(BATCH_MATMUL));
}

/// Operators that work on each channel alone pass the spare ones on.
bool reaches_sum_of_channels(Operator op, int& steps_left) {
  return std::ranges::any_of(op.result().value().uses, [&](const Use& use) {
    const Operator reader = reader_at(op, use);
    if (sums_channels(reader, use.slot)) return true;
    const bool keeps_channels = reader.has(Trait::elementwise) || is_removed(reader) ||
                                reader.is(DEPTHWISE_CONV_2D) || reader.is(AVERAGE_POOL_2D) ||
                                reader.is(MAX_POOL_2D) || reader.is(RESIZE_BILINEAR) ||
                                reader.is(RESIZE_NEAREST_NEIGHBOR) || reader.is(SUM) ||
                                reader.is(MEAN) || pads_image(reader);
    if (!keeps_channels || placed(reader.result())[channels] != placed(op.result())[channels])
      return false;
    --steps_left;
    return steps_left >= 0 && reaches_sum_of_channels(reader, steps_left);
  });
}

/// `keeps_rows` for as long as `tensor` has the last axis of the scores.
bool may_start_masked(Tensor tensor, bool keeps_rows, int& steps_left) {
  if (!tensor.is_float() || steps_left-- <= 0) return false;
  if (tensor.is_plain_constant()) {
    const std::vector<float> elements = *tensor.floats();
    const int64_t length = keeps_rows ? limits::size_of(tensor, -1).number().value_or(1) : 1;
    for (size_t first = 0; first < elements.size(); first += static_cast<size_t>(length)) {
      if (elements[first] == minus_infinity) return true;
    }
    return false;
  }
  const Operator op = tensor.producer();
  const bool combines = op.is(ADD) || op.is(SUB) || op.is(MUL) || op.is(DIV) || op.is(MINIMUM) ||
                        op.is(SELECT) || op.is(SELECT_V2);
  const bool moves = op.has(Trait::view) || op.is(TRANSPOSE) || op.is(BROADCAST_TO) ||
                     op.is(TILE) || is_slice(op) || op.is(GATHER) || op.is(CONCATENATION) ||
                     op.is(PADV2) || op.is(FILL);
  return (combines || moves) && limits::any_operand(op, [&](Tensor operand) {
           const bool has_rows =
               combines ||
               (op.has(Trait::view) && limits::size_of(operand, -1) == limits::size_of(tensor, -1));
           return may_start_masked(operand, keeps_rows && has_rows, steps_left);
         });
}

}  // namespace

bool are_merged(Operator producer, Operator reader) {
  reader = skip_removed(reader);
  return reader && (absorbs_reader(producer, reader) || absorbs_constant(producer, reader) ||
                    absorbs_pad(producer, reader));
}

bool is_merged_into_reader(Operator op) { return are_merged(op, only_reader(op)); }

bool loses_output(Operator op) {
  return op.result().value().is_output() && is_merged_into_reader(op);
}

bool joins_two_outputs(Operator op) {
  return !op.is(RESHAPE) && changes_nothing(op) && op.result().value().is_output() &&
         op.operand(0).value().is_output();
}

bool meets_own_input(Operator op) {
  return is_slice(op) && is_removed(op) &&
         std::ranges::any_of(op.result().value().uses, [&](const Use& use) {
           return limits::any_operand(reader_at(op, use),
                                      [&](Tensor operand) { return operand == op.operand(0); });
         });
}

bool merges_other_channels(Operator op) {
  const Operator reader = next_after(op);
  if (!reader) return false;
  if (absorbs_reader(op, reader) && widens(reader)) return true;
  const Operator layer = absorbs_constant(op, reader);
  return layer && (widens(op) || (has_groups(layer) && limits::any_operand(op, [&](Tensor operand) {
                                    return is_stored(op, operand) &&
                                           product(when::dims(operand)) != 1;
                                  })));
}

bool loses_border(Operator pad) {
  const Operator reader = absorbs_pad(pad, next_after(pad));
  if (!reader) return false;
  const std::optional<float> fill = pad[Role::fill] ? pad[Role::fill].single_float() : 0;
  if (reader.is(MAX_POOL_2D)) {
    return !fill || (*fill > std::numeric_limits<float>::lowest() &&
                     (*fill > 0 || !is_provably_not_negative(pad[Role::input])));
  }
  return fill != 0 || reader.is(AVERAGE_POOL_2D) ||
         (reader.is(ADD) && !same_shape(reader.operand(0), reader.operand(1)));
}

bool spoils_spare_channels(Operator op) {
  const Tensor divisor = op.operand(op.node().operands.size() - 1);
  if (!op.result().is_float() || !has_spare_channels(op.result())) return false;
  // One number for all channels also stands in the spare ones.
  if (product(when::dims(divisor)) == 1 && is_stored(op, divisor)) return false;
  if (limits::size_of(divisor, -1) != limits::size_of(op.result(), -1)) return false;
  int steps_left = 4 * longest_chain;
  return !fills_spare_channels(divisor) && reaches_sum_of_channels(op, steps_left);
}

bool may_read_masked_channels(Operator softmax) {
  int steps_left = 4 * longest_chain;
  return may_start_masked(softmax[Role::input], true, steps_left);
}

}  // namespace shaper::gpu
