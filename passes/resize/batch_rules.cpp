// How each operator carries the batch from its operands to its results.

#include <algorithm>

#include "passes/infer/custom_options.h"
#include "passes/infer/shapes/axes.h"
#include "passes/infer/shapes/slice.h"
#include "passes/resize/batch_step.h"

namespace shaper {
namespace {

using enum OpCode;
using shapes::axis_of;
using shapes::Cut;

BatchLayout moved(BatchLayout batch, size_t axis) { return {.axis = axis, .outer = batch.outer}; }

bool others_are_numbers(const Dims& dims, size_t axis) {
  return is_static(shapes::remove_axis(dims, axis));
}

/// Broadcasting, over all but the last `inner` axes. An operand that holds the batch elsewhere
/// than the others do, because a RESHAPE before it was a no-op for one sample, gets that RESHAPE.
void broadcasting(BatchStep& step, size_t inner) {
  const Dims result = step.result_dims();
  const auto slots = std::views::iota(size_t{0}, step.op.node().operands.size());
  const size_t lead = *std::ranges::max_element(
      slots, {}, [&](size_t slot) { return step.layout(slot) ? step.dims(slot).size() : 0; });
  const BatchLayout batch =
      moved(*step.layout(lead), step.layout(lead)->axis + result.size() - step.dims(lead).size());
  step.require(batch.axis + inner < result.size(),
               "the batch is one of the axes that it multiplies");
  for (const size_t slot : slots) {
    const Dims dims = step.dims(slot);
    const size_t missing = result.size() - dims.size();
    const Dims padded = Dims(missing, 1) + dims;
    const auto own = step.layout(slot);
    if (!own) {
      if (padded[batch.axis] != 1) step.repeat(slot, moved(batch, batch.axis - missing));
      continue;
    }
    step.require(padded[batch.axis] == result[batch.axis], "it broadcasts along the batch's axis");
    if (moved(*own, own->axis + missing) == batch) continue;
    step.require(
        own->groups(dims) == batch.groups(padded) && others_are_numbers(padded, batch.axis),
        "its operands hold the batch in different axes");
    step.edit([=, id = step.id](BatchEditor& editor) {
      editor.reshape_operand(id, slot, padded, batch.axis);
    });
  }
  step.give(batch);
}

/// For operands of one shape that are joined or selected from.
BatchLayout side_by_side(BatchStep& step) {
  std::optional<BatchLayout> batch;
  for (size_t slot = 0; !batch; ++slot) batch = step.layout(slot);
  for (size_t slot = 0; slot < step.op.node().operands.size(); ++slot) {
    if (step.op.code() == SELECT && slot == 0 && step.dims(0).empty()) continue;
    step.require(
        step.layout(slot).value_or(*batch) == *batch && batch->axis < step.dims(slot).size(),
        "its operands hold the batch in different axes");
    if (!step.layout(slot)) step.repeat(slot, *batch);
  }
  return *batch;
}

void view(BatchStep& step) {
  const Dims result = step.result_dims();
  const auto batch = find_batch(result, step.only(0).groups(step.dims(0)), step.plan().old_batch);
  step.require(batch.has_value(), "no axis of its result holds the batch whole");
  const auto target = step.op.is(RESHAPE) && step.op.operand(1).type() == TensorType::INT32
                          ? step.op.operand(1).integers()
                          : std::nullopt;
  const bool has_target = target && target->size() == result.size();
  step.give(*batch);
  if (has_target && (*target)[batch->axis] == -1) return;
  if (others_are_numbers(result, batch->axis)) {
    return step.edit(
        [=, id = step.id](BatchEditor& editor) { editor.reshape_to(id, result, batch->axis); });
  }
  step.require(has_target, "its other sizes are dynamic");
  step.scale(1, batch->axis);
}

/// For an operator that drops the axes in `gone`, unless the result keeps the rank.
void dropping(BatchStep& step, size_t slot, const std::vector<int64_t>& gone) {
  const BatchLayout batch = step.only(slot);
  const size_t rank = step.dims(slot).size();
  for (const int64_t axis : gone) step.apart_from(batch, axis, rank);
  const size_t before = (shapes::axes_of(gone, rank) << (max_rank - batch.axis)).count();
  step.give(step.result_dims().size() == rank ? batch : moved(batch, batch.axis - before));
}

void adding(BatchStep& step, BatchLayout batch, int64_t new_axis) {
  step.give(moved(
      batch, batch.axis + (axis_of(new_axis, step.result_dims().size()) <= batch.axis ? 1 : 0)));
}

void squeeze(BatchStep& step) {
  const auto listed = items(step.op.options<schema::SqueezeOptions>().squeeze_dims());
  const std::vector<int64_t> axes(listed.begin(), listed.end());
  if (axes.empty() || shapes::axes_of(axes, step.dims(0).size())[step.only(0).axis])
    return view(step);
  dropping(step, 0, axes);
}

BatchLayout leading(BatchStep& step, size_t slot) {
  step.require(step.only(slot).axis == 0, "the batch is not its input's first axis");
  return step.only(slot);
}

void blocks(BatchStep& step) {
  const Dim count = product(step.integers(1));
  const Dim outer = leading(step, 0).outer;
  step.require(step.op.is(SPACE_TO_BATCH_ND) || proven(divides(count, outer)),
               "it would take its blocks from several samples");
  step.give({.outer = step.op.is(SPACE_TO_BATCH_ND) ? outer * count : floor_div(outer, count)});
}

void fully_connected(BatchStep& step) {
  if (step.op.options<schema::FullyConnectedOptions>().keep_num_dims())
    return dropping(step, 0, {-1});
  const Dim groups = step.only(0).groups(step.dims(0));
  step.require(proven(divides(groups * step.plan().old_batch, step.result_dims()[0])),
               "its rows would span several samples");
  step.give({.outer = groups});
}

void batch_matmul(BatchStep& step) {
  const size_t rank = step.dims(0).size();
  const size_t rows = rank - (step.op.options<schema::BatchMatMulOptions>().adjoint_lhs() ? 1 : 2);
  if (step.layout(1) || step.layout(0)->axis != rows) return broadcasting(step, 2);
  step.give(moved(step.only(0), step.result_dims().size() - 2));
}

void slice(BatchStep& step) {
  const BatchLayout batch = step.only(0);
  step.require(step.integers(1)[batch.axis] == 0 &&
                   step.result_dims()[batch.axis] == step.dims(0)[batch.axis],
               "it takes only part of the batch");
  step.give(batch);
  auto sizes = step.op.operand(2).numbers();
  if (!sizes || !step.plan().is_symbolic) return step.scale(2, batch.axis);
  (*sizes)[batch.axis] = -1;
  step.edit([=, id = step.id](BatchEditor& editor) { editor.set_sizes(id, 2, *sizes); });
}

void strided_slice(BatchStep& step) {
  const BatchLayout batch = step.only(0);
  const auto& options = step.op.options<schema::StridedSliceOptions>();
  const Dims input = step.dims(0);
  const Dims begin = step.integers(1);
  Needs unused;
  const auto cuts =
      shapes::strided_slice(unused, input, begin, step.integers(2), step.integers(3), options);
  step.require(cuts && !options.offset() &&
                   std::popcount(static_cast<uint32_t>(options.ellipsis_mask())) <= 1,
               "its masks are not supported");
  size_t at = 0;
  for (size_t axis = 0; (*cuts)[at].kind == Cut::Kind::new_axis || axis++ < batch.axis;) ++at;
  const Cut& cut = (*cuts)[at];
  step.require(cut.kind == Cut::Kind::range && cut.count == input[batch.axis] && cut.stride == 1,
               "it takes only part of the batch");
  step.give(moved(
      batch, shapes::sizes_of({cuts->begin(), cuts->begin() + static_cast<ptrdiff_t>(at)}).size()));

  // Opening the end is right for any batch, and needs no copy of a constant.
  const auto ellipsis =
      static_cast<size_t>(std::countr_zero(static_cast<uint32_t>(options.ellipsis_mask())));
  const size_t spanned = cuts->size() - std::min(begin.size(), cuts->size());
  if (at >= ellipsis && at <= ellipsis + spanned) return;
  const size_t entry = at < ellipsis ? at : at - spanned;
  if (entry >= begin.size()) return;
  step.edit([&options, entry, id = step.id](BatchEditor& editor) {
    editor.set_option(id, "begin_mask", options.begin_mask() | int64_t{1} << entry);
    editor.set_option(id, "end_mask", options.end_mask() | int64_t{1} << entry);
  });
}

void gather(BatchStep& step) {
  const auto& options = step.op.options<schema::GatherOptions>();
  const size_t axis = axis_of(options.axis(), step.dims(0).size());
  const size_t index_rank = step.dims(1).size();
  const size_t shared = options.batch_dims() < 0 ? axis_of(options.batch_dims(), index_rank)
                                                 : static_cast<size_t>(options.batch_dims());
  const size_t slot = step.layout(0) ? 0 : 1;
  if (step.layout(slot)->axis < shared) return step.give(side_by_side(step));
  const BatchLayout batch = step.only(slot);
  if (slot == 1) return step.give(moved(batch, axis + batch.axis - shared));
  step.apart_from(batch, static_cast<int64_t>(axis), 0);
  step.give(batch.axis < axis ? batch : moved(batch, batch.axis + index_rank - shared - 1));
}

void recurrent(BatchStep& step, size_t axis) {
  step.require(step.only(0).axis == axis,
               "its input holds the batch in another axis than its state does");
  step.require(!step.plan().is_symbolic, "its state needs a fixed size; give --rebatch a number");
  for (const Tensor operand : step.op.operands()) {
    if (!operand.value().is_variable()) continue;
    step.require(operand.shape() && operand.shape()->size() == 2 &&
                     operand.shape()->front() == step.dims(0)[axis],
                 "its state has no axis for the batch");
    step.edit([state = operand.id()](BatchEditor& editor) { editor.resize_state(state); });
  }
  step.require(std::ranges::any_of(step.op.operands(),
                                   [](auto operand) { return operand.value().is_variable(); }),
               "its state is no variable");
  step.give(step.only(0));
}

void shape(BatchStep& step) {
  const size_t axis = step.only(0).axis;
  step.require(step.dims(0)[axis].is_number(), "the batch shares its axis with a dynamic size");
  step.edit([axis, id = step.id](BatchEditor& editor) { editor.keep_old_size(id, axis); });
}

void broadcast_to(BatchStep& step) {
  const BatchLayout from = step.only(0);
  const size_t axis = from.axis + step.result_dims().size() - step.dims(0).size();
  step.require(step.result_dims()[axis] == step.dims(0)[from.axis],
               "it broadcasts along the batch's axis");
  step.scale(1, axis);
  step.give(moved(from, axis));
}

void custom(BatchStep& step) {
  const std::string_view name = tensorflow_name(step.op.node());
  if (name == "AddV2" || name == "Erf") return broadcasting(step, 0);
  step.require(name == "Convolution2DTransposeBias" || name == "MaxPoolingWithArgmax2D",
               "nothing tells how this custom operator treats a batch");
  step.give(leading(step, 0));
}

/// The operators that share a shape rule treat the batch alike.
bool follow_by_family(BatchStep& step) {
  const Family family = info(step.op.code()).family;
  if (family == Family::Unary || family == Family::Binary || family == Family::Comparison ||
      family == Family::Conversion || family == Family::ComplexPart) {
    broadcasting(step, 0);
  } else if (family == Family::Pool || family == Family::Resize) {
    step.give(leading(step, 0));
  } else if (family == Family::Reduction || family == Family::ArgExtreme) {
    dropping(step, 0, step.numbers(1));
  } else if (family == Family::Pad) {
    const Dims paddings = step.integers(1);
    step.require(paddings[2 * step.only(0).axis] == 0 && paddings[2 * step.only(0).axis + 1] == 0,
                 "it pads the batch's axis");
    step.give(step.only(0));
  } else {
    return false;
  }
  return true;
}

}  // namespace

void follow_batch(BatchStep& step) {
  const Record options = step.op.node().options;
  switch (step.op.code()) {
    case QUANTIZE:
    case DEQUANTIZE:
    case FAKE_QUANT:
    case BUCKETIZE:
    case PRELU:
    case SELECT_V2: return broadcasting(step, 0);
    case ADD_N:
    case SELECT: return step.give(side_by_side(step));
    case CONV_2D:
    case DEPTHWISE_CONV_2D:
    case CONV_3D:
    case SPACE_TO_DEPTH:
    case DEPTH_TO_SPACE:
    case INSTANCE_NORM:
    case EMBEDDING_LOOKUP: return step.give(leading(step, 0));
    case TRANSPOSE_CONV:
    case CONV_3D_TRANSPOSE: step.give(leading(step, 2)); return step.scale(0, 0);
    case SPACE_TO_BATCH_ND:
    case BATCH_TO_SPACE_ND: return blocks(step);
    case SOFTMAX:
    case LOG_SOFTMAX:
    case L2_NORMALIZATION:
    case LOCAL_RESPONSE_NORMALIZATION:
    case RMS_NORM:
    case TOPK_V2: return dropping(step, 0, {-1});
    case RFFT2D: return dropping(step, 0, {-2, -1});
    case CUMSUM:
    case REVERSE_V2: return dropping(step, 0, step.numbers(1));
    case UNPACK: return dropping(step, 0, {options.scalar("axis")});
    case SPLIT: return dropping(step, 1, step.numbers(0));
    case SPLIT_V: return dropping(step, 0, step.numbers(2));
    case EXPAND_DIMS: return adding(step, step.only(0), step.numbers(1)[0]);
    case ONE_HOT: return adding(step, step.only(0), options.scalar("axis"));
    case PACK: return adding(step, side_by_side(step), options.scalar("axis"));
    case CONCATENATION: {
      const BatchLayout batch = side_by_side(step);
      step.apart_from(batch, options.scalar("axis"), step.result_dims().size());
      return step.give(batch);
    }
    case TRANSPOSE: {
      const std::vector<int64_t> order = step.numbers(1);
      const auto to = std::ranges::find(order, step.only(0).axis,
                                        [&](int64_t axis) { return axis_of(axis, order.size()); });
      return step.give(moved(step.only(0), static_cast<size_t>(to - order.begin())));
    }
    case TILE:
      return step.give({.axis = step.only(0).axis,
                        .outer = step.only(0).outer * step.integers(1)[step.only(0).axis]});
    case RESHAPE: return view(step);
    case SQUEEZE: return squeeze(step);
    case FULLY_CONNECTED: return fully_connected(step);
    case BATCH_MATMUL: return batch_matmul(step);
    case SLICE: return slice(step);
    case STRIDED_SLICE: return strided_slice(step);
    case GATHER: return gather(step);
    case BROADCAST_TO: return broadcast_to(step);
    case LSTM:
    case RNN:
    case SVDF: return recurrent(step, 0);
    case UNIDIRECTIONAL_SEQUENCE_LSTM:
    case UNIDIRECTIONAL_SEQUENCE_RNN:
    case BIDIRECTIONAL_SEQUENCE_RNN:
      return recurrent(step, options.scalar("time_major") != 0 ? 1 : 0);
    case BIDIRECTIONAL_SEQUENCE_LSTM:
      return recurrent(step, options.scalar("time_major", 1) != 0 ? 1 : 0);
    case SHAPE: return shape(step);
    case RANK: return;
    case CUSTOM: return custom(step);
    default:
      step.require(follow_by_family(step), "it may treat several samples otherwise than one");
  }
}

}  // namespace shaper
