// Other ways to write views, joins, splits and slices.

#include "passes/lower/slice_forms.h"

#include "passes/edit/reshape_target.h"
#include "passes/edit/result_folding.h"
#include "passes/infer/shapes/axes.h"
#include "passes/target/tables/common_limits.h"

namespace shaper::lower {
namespace {

using enum OpCode;
using shapes::Cut;

constexpr size_t pieces_per_step = 8;
/// Longer than any tail that is cut off.
constexpr int64_t long_size = 1 << 20;

size_t split_axis(Operator op) {
  const size_t rank = op[Role::input].rank();
  if (op.is(UNPACK)) return shapes::axis_of(op.node().options.scalar("axis"), rank);
  const auto axis = op[Role::axis].numbers();
  require(axis && axis->size() == 1);
  return shapes::axis_of(axis->front(), rank);
}

/// A place at a fixed distance from the end of a dynamic axis is a negative number.
Dim bound_for(Dim place, Dim size) {
  const Dim from_back = place - size;
  return !place.is_number() && from_back.is_number() && from_back.offset() < 0 ? from_back : place;
}

/// `x[-length:]` along a dynamic axis. For a `count` of 1 it drops the axis and adds it again, as
/// only that shows the size to be 1.
Tensor tail_of(Patch& patch, Tensor x, size_t axis, int64_t length, Dim count) {
  Dims dims = x.dims();
  require(dims.size() < max_rank - 1);  // The masks are signed words.
  dims[axis] = count;
  Numbers begin(dims.size());
  begin[axis] = -length;
  const Record masks = patch.make(schema::CreateStridedSliceOptions, 0, (1 << dims.size()) - 1, 0,
                                  0, count == 1 ? 1 << axis : 0, false);
  const Tensors operands{x, patch.int32s(begin), patch.int32s(Numbers(dims.size())),
                         patch.int32s(Numbers(dims.size(), 1))};
  return patch.reshape(patch.op(STRIDED_SLICE, operands, masks, x), dims);
}

}  // namespace

shapes::Cuts input_cuts(Operator op) {
  auto cuts = cuts_of(op);
  require(cuts.has_value());
  std::erase_if(*cuts, [](const Cut& cut) { return cut.kind == Cut::Kind::new_axis; });
  for (Cut& cut : *cuts) {
    require(!op.is(SLICE) || cut.start.number().value_or(0) >= 0, "that has no meaning");
    if (cut.count == 1) cut.stride = 1;
  }
  return *cuts;
}

bool takes_all(const Cut& cut, Dim size) {
  return cut.start == 0 && cut.stride == 1 && cut.count == size;
}

Tensor sliced(Patch& patch, Tensor x, const shapes::Cuts& cuts) {
  Dims begin;
  Dims sizes;
  for (const Cut& cut : cuts) {
    require(cut.stride == 1);
    const bool takes_rest =
        !cut.count.is_number() && cut.start + cut.count == x.dims()[begin.size()];
    begin.push_back(cut.start);
    sizes.push_back(takes_rest ? -1 : cut.count);
  }
  return patch.op(SLICE, {x, patch.list(begin), patch.list(sizes)}, {}, x);
}

Tensor strided(Patch& patch, Tensor x, const shapes::Cuts& cuts) {
  Dims begin;
  Dims end;
  Dims strides;
  int32_t open_ends = 0;
  require(cuts.size() < max_rank);
  for (size_t axis = 0; axis < cuts.size(); ++axis) {
    const Cut& cut = cuts[axis];
    const Dim size = x.dims()[axis];
    const bool is_forward = require_number(cut.stride) > 0;
    const Dim stop = cut.start + (cut.count - 1) * cut.stride + (is_forward ? 1 : -1);
    const bool is_open = is_forward ? !stop.is_number() && stop == size : stop == -1;
    // A negative bound would count from the back.
    require(is_open || range(stop).min >= 0);
    begin.push_back(bound_for(cut.start, size));
    end.push_back(is_open ? 0 : bound_for(stop, size));
    strides.push_back(cut.stride);
    if (is_open) open_ends |= 1 << axis;
  }
  return patch.op(STRIDED_SLICE, {x, patch.list(begin), patch.list(end), patch.list(strides)},
                  patch.make(schema::CreateStridedSliceOptions, 0, open_ends, 0, 0, 0, false), x);
}

shapes::Cuts whole_cuts(Tensor x) {
  shapes::Cuts cuts;
  for (const Dim size : x.dims()) cuts.push_back({.count = size});
  return cuts;
}

bool is_fixed_run(const Cut& cut, Dim size) {
  return takes_all(cut, size) ||
         (cut.stride == 1 && cut.start.is_number() && cut.count.is_number());
}

std::optional<int64_t> tail_length(const Cut& cut, Dim size) {
  // On a long axis the start is not clamped, and so lies `k` before the end.
  const auto length = substitute(size - cut.start, [](Symbol&) { return Dim(long_size); }).number();
  const bool is_tail = length && !takes_all(cut, size) && !(size - cut.start).is_number() &&
                       cut.stride == 1 && cut.start == max(size - *length, 0) &&
                       (cut.count == min(size, *length) || (length == 1 && cut.count == 1));
  return is_tail ? length : std::nullopt;
}

Tensor cut(Patch& patch, Tensor x, shapes::Cuts cuts) {
  for (size_t axis = 0; axis < cuts.size(); ++axis) {
    const auto length = tail_length(cuts[axis], x.dims()[axis]);
    if (!length) continue;
    x = tail_of(patch, x, axis, *length, cuts[axis].count);
    cuts[axis] = {.count = cuts[axis].count};
  }
  if (std::ranges::equal(cuts, x.dims(), takes_all)) return x;
  return (std::ranges::equal(cuts, x.dims(), is_fixed_run) ? sliced : strided)(patch, x, cuts);
}

bool can_cut_constant(const Patch& patch, Tensor x) {
  if (const Operator decoder = x.producer(DEQUANTIZE))
    return x.has_one_reader() && can_cut_constant(patch, decoder[Role::input]);
  return x.is_plain_constant() && x.is_uniformly_encoded() && byte_width(x.type()) > 0 &&
         patch.budget().allows_copy(x);
}

Tensor cut_constant(Patch& patch, Tensor x, const shapes::Cuts& cuts) {
  const Operator decoder = x.producer(DEQUANTIZE);
  if (!decoder) return computed_now(patch, cut(patch, x, cuts));
  // In a lowering, `Patch::op` would store the decoded numbers.
  const Tensor stored = cut_constant(patch, decoder[Role::input], cuts);
  const Tensor decoded =
      patch.add(Value{.name = x.value().name, .stored_type = x.type(), .has_stored_type = true});
  patch.add(Node{.code = DEQUANTIZE, .operands = {stored.id()}, .results = {decoded.id()}});
  return decoded;
}

void view_as_reshape(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  if (!op.is(RESHAPE)) return patch.replace(op, {x});
  // The new RESHAPE may be refused too, so it must be a step forward.
  const Tensor source = x.producer(RESHAPE)[Role::input];
  const bool gets_shorter = source && same_encoding(source, x);
  const bool gets_literal = is_for(patch, limits::literal_zeros());
  const bool gets_constant =
      !op[Role::target].is_plain_constant() || op[Role::target].type() != TensorType::INT32;
  if (!portable_target(op.result().shape()) || !(gets_shorter || gets_constant || gets_literal))
    return;
  patch.replace(op, {gets_shorter ? source : x});
}

void pack_as_concatenation(Patch& patch, Operator op) {
  Dims dims = op.result().dims();
  const size_t axis = shapes::axis_of(op.node().options.scalar("axis"), dims.size());
  dims[axis] = 1;
  Tensors pieces = op.operands();
  for (Tensor& piece : pieces) {
    require(same_encoding(piece, op.result()));
    piece = patch.reshape(piece, dims);
  }
  patch.replace(op, {patch.concatenate(pieces, axis)});
}

void concatenation_in_steps(Patch& patch, Operator op) {
  Tensors pieces = op.operands();
  const auto is_alike = [&](Tensor piece) { return same_encoding(piece, op.result()); };
  if ((pieces.size() > 1 && pieces.size() <= pieces_per_step) ||
      op.activation() != Activation::NONE || op.result().rank() == 0 ||
      !std::ranges::all_of(pieces, is_alike))
    return;
  const size_t axis = shapes::axis_of(op.node().options.scalar("axis"), op.result().rank());
  while (pieces.size() > 1) {
    Tensors joined;
    for (size_t first = 0; first < pieces.size(); first += pieces_per_step) {
      const auto few =
          std::span(pieces).subspan(first, std::min(pieces_per_step, pieces.size() - first));
      joined.push_back(patch.concatenate({few.begin(), few.end()}, axis));
    }
    pieces = std::move(joined);
  }
  patch.replace(op, pieces);
}

void stated_split_sizes(Patch& patch, Operator op) {
  const size_t axis = split_axis(op);
  Dims sizes;
  for (size_t i = 0; i < op.node().results.size(); ++i)
    sizes.push_back(require_number(op.result(i).dims()[axis]));
  if (op[Role::sizes].is_plain_constant() && op[Role::sizes].integers() == sizes) return;
  patch.replace(op, patch.copy(op, {op[Role::input], patch.list(sizes), op[Role::axis]}));
}

void split_as_slices(Patch& patch, Operator op) {
  const size_t axis = split_axis(op);
  Tensors pieces;
  Dim start = 0;
  for (size_t i = 0; i < op.node().results.size(); ++i) {
    const Dim count = op.is(UNPACK) ? 1 : op.result(i).dims()[axis];
    pieces.push_back(patch.slice(op[Role::input], axis, start, count));
    start = start + count;
  }
  patch.replace(op, pieces);
}

void plain_slice(Patch& patch, Operator op) {
  patch.replace(op, {sliced(patch, op[Role::input], input_cuts(op))});
}

void plain_strided_slice(Patch& patch, Operator op) {
  if (op.is(STRIDED_SLICE) && !objector(patch).has(STRIDED_SLICE, op.result().type())) return;
  patch.replace(op, {strided(patch, op[Role::input], input_cuts(op))});
}

void slice_as_gather(Patch& patch, Operator op) {
  const shapes::Cuts cuts = input_cuts(op);
  Tensor x = op[Role::input];
  for (size_t axis = 0; axis < cuts.size(); ++axis) {
    const Cut& cut = cuts[axis];
    if (takes_all(cut, x.dims()[axis])) continue;
    x = patch.gather(
        x, axis,
        sequence(require_number(cut.count), require_number(cut.start), require_number(cut.stride)));
  }
  patch.replace(op, {x});
}

void reverse_as_slice(Patch& patch, Operator op) {
  const auto axes = op[Role::axes].numbers();
  if (!axes) return;
  const Dims dims = op[Role::input].dims();
  const shapes::AxisSet reversed = shapes::axes_of(*axes, dims.size());
  shapes::Cuts cuts;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    cuts.push_back(reversed[axis] ? Cut{.start = dims[axis] - 1, .count = dims[axis], .stride = -1}
                                  : Cut{.count = dims[axis]});
  }
  patch.replace(op, {strided(patch, op[Role::input], cuts)});
}

}  // namespace shaper::lower
