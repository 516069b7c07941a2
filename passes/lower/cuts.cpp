#include "passes/lower/cuts.h"

#include "passes/edit/result_folding.h"

namespace shaper::lower {
namespace {

using enum OpCode;
using shapes::Cut;

/// Longer than any tail that is cut off.
constexpr int64_t long_size = 1 << 20;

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

std::optional<shapes::Cuts> known_input_cuts(Operator op) {
  auto cuts = cuts_of(op);
  if (cuts) std::erase_if(*cuts, [](const Cut& cut) { return cut.kind == Cut::Kind::new_axis; });
  return cuts;
}

shapes::Cuts input_cuts(Operator op) {
  auto cuts = known_input_cuts(op);
  require(cuts.has_value());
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
  return patch.decoded(cut_constant(patch, decoder[Role::input], cuts), x);
}

}  // namespace shaper::lower
