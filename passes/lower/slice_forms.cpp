// Other ways to write views, joins, splits and slices.

#include "passes/lower/slice_forms.h"

#include "passes/edit/reshape_target.h"
#include "passes/infer/shapes/axes.h"

namespace shaper::forms {
namespace {

using enum OpCode;
using shapes::Cut;

constexpr size_t pieces_per_step = 8;

size_t split_axis(Operator op) {
  const size_t rank = rank_of(op[Role::input]);
  if (op.is(UNPACK)) return shapes::axis_of(op.node().options.scalar("axis"), rank);
  const auto axis = op[Role::axis].numbers();
  Rebuilder::require(axis && axis->size() == 1);
  return shapes::axis_of(axis->front(), rank);
}

Dims known_entries(Tensor list) {
  const auto entries = list.integers();
  Rebuilder::require(entries.has_value());
  return *entries;
}

}  // namespace

shapes::Cuts cuts_of(Operator op) {
  const Dims input = dims_of(op[Role::input]);
  const Dims begin = known_entries(op[Role::begin]);
  Needs met_already;
  if (op.is(SLICE)) {
    const Dims size = known_entries(op[Role::size]);
    Rebuilder::require(begin.size() == input.size() && size.size() == input.size());
    return shapes::slice(met_already, input, begin, size);
  }
  const Dims end = known_entries(op[Role::end]);
  const Dims strides = known_entries(op[Role::strides]);
  const auto& options = op.options<schema::StridedSliceOptions>();
  Rebuilder::require(end.size() == begin.size() && strides.size() == begin.size());
  auto cuts = shapes::strided_slice(met_already, input, begin, end, strides, options);
  Rebuilder::require(cuts.has_value());
  std::erase_if(*cuts, [](const Cut& cut) { return cut.kind == Cut::Kind::new_axis; });
  for (Cut& cut : *cuts) {
    if (cut.count == 1) cut.stride = 1;
  }
  return *cuts;
}

bool takes_all(const Cut& cut, Dim size) {
  return cut.start == 0 && cut.stride == 1 && cut.count == size;
}

Tensor strided(Rebuilder& b, Tensor x, const shapes::Cuts& cuts) {
  Dims begin;
  Dims end;
  Dims strides;
  int32_t open_ends = 0;
  Rebuilder::require(cuts.size() < max_rank);
  for (size_t axis = 0; axis < cuts.size(); ++axis) {
    const Cut& cut = cuts[axis];
    const Dim size = dims_of(x)[axis];
    const bool is_forward = Rebuilder::number(cut.stride) > 0;
    const Dim stop = cut.start + (cut.count - 1) * cut.stride + (is_forward ? 1 : -1);
    const bool is_open = is_forward ? !stop.is_number() && stop == size : stop == -1;
    // A negative bound would count from the back.
    Rebuilder::require(is_open || range(stop).min >= 0);
    const Dim from_back = cut.start - size;
    const bool counts_back =
        !cut.start.is_number() && from_back.is_number() && from_back.offset() < 0;
    begin.push_back(counts_back ? from_back : cut.start);
    end.push_back(is_open ? 0 : stop);
    strides.push_back(cut.stride);
    if (is_open) open_ends |= 1 << axis;
  }
  return b.add(STRIDED_SLICE, {x, b.list(begin), b.list(end), b.list(strides)},
               b.editor().make(schema::CreateStridedSliceOptions, 0, open_ends, 0, 0, 0, false), x);
}

Tensors view_as_reshape(Rebuilder& /*b*/, Operator op) {
  const Tensor x = op[Role::input];
  if (!op.is(RESHAPE)) return {x};
  // The new RESHAPE may be refused too, so it must be a step forward.
  const Tensor source = x.producer(RESHAPE)[Role::input];
  const bool gets_shorter = source && same_encoding(source, x);
  const bool gets_constant =
      !op[Role::target].is_plain_constant() || op[Role::target].type() != TensorType::INT32;
  if (!portable_target(op.result().shape()) || !(gets_shorter || gets_constant)) return {};
  return {gets_shorter ? source : x};
}

Tensors pack_as_concatenation(Rebuilder& b, Operator op) {
  Dims dims = dims_of(op.result());
  const size_t axis = shapes::axis_of(op.node().options.scalar("axis"), dims.size());
  dims[axis] = 1;
  Tensors pieces = op.operands();
  for (Tensor& piece : pieces) {
    Rebuilder::require(same_encoding(piece, op.result()));
    piece = b.reshape(piece, dims);
  }
  return {b.concatenate(pieces, axis)};
}

Tensors concatenation_in_steps(Rebuilder& b, Operator op) {
  Tensors pieces = op.operands();
  const auto is_alike = [&](Tensor piece) { return same_encoding(piece, op.result()); };
  if ((pieces.size() > 1 && pieces.size() <= pieces_per_step) ||
      op.activation() != Activation::NONE || rank_of(op.result()) == 0 ||
      !std::ranges::all_of(pieces, is_alike))
    return {};
  const size_t axis = shapes::axis_of(op.node().options.scalar("axis"), rank_of(op.result()));
  while (pieces.size() > 1) {
    Tensors joined;
    for (size_t first = 0; first < pieces.size(); first += pieces_per_step) {
      const auto few =
          std::span(pieces).subspan(first, std::min(pieces_per_step, pieces.size() - first));
      joined.push_back(b.concatenate({few.begin(), few.end()}, axis));
    }
    pieces = std::move(joined);
  }
  return pieces;
}

Tensors stated_split_sizes(Rebuilder& b, Operator op) {
  const size_t axis = split_axis(op);
  Dims sizes;
  for (size_t i = 0; i < op.node().results.size(); ++i)
    sizes.push_back(Rebuilder::number(dims_of(op.result(i))[axis]));
  if (op[Role::sizes].is_plain_constant() && op[Role::sizes].integers() == sizes) return {};
  return b.copy(op, {op[Role::input], b.list(sizes), op[Role::axis]});
}

Tensors split_as_slices(Rebuilder& b, Operator op) {
  const size_t axis = split_axis(op);
  Tensors pieces;
  Dim start = 0;
  for (size_t i = 0; i < op.node().results.size(); ++i) {
    const Dim count = op.is(UNPACK) ? 1 : dims_of(op.result(i))[axis];
    pieces.push_back(b.slice(op[Role::input], axis, start, count));
    start = start + count;
  }
  return pieces;
}

Tensors plain_slice(Rebuilder& b, Operator op) {
  const Tensor x = op[Role::input];
  Dims begin;
  Dims sizes;
  for (const Cut& cut : cuts_of(op)) {
    if (cut.stride != 1) return {};
    const bool takes_rest =
        !cut.count.is_number() && cut.start + cut.count == dims_of(x)[begin.size()];
    begin.push_back(cut.start);
    sizes.push_back(takes_rest ? -1 : cut.count);
  }
  return {b.add(SLICE, {x, b.list(begin), b.list(sizes)}, {}, x)};
}

Tensors plain_strided_slice(Rebuilder& b, Operator op) {
  if (op.is(STRIDED_SLICE) && !b.judge().has(STRIDED_SLICE, op.result().type())) return {};
  return {strided(b, op[Role::input], cuts_of(op))};
}

Tensors slice_as_gather(Rebuilder& b, Operator op) {
  const shapes::Cuts cuts = cuts_of(op);
  Tensor x = op[Role::input];
  for (size_t axis = 0; axis < cuts.size(); ++axis) {
    const Cut& cut = cuts[axis];
    if (takes_all(cut, dims_of(x)[axis])) continue;
    x = b.gather(x, axis,
                 sequence(Rebuilder::number(cut.count), Rebuilder::number(cut.start),
                          Rebuilder::number(cut.stride)));
  }
  return {x};
}

Tensors reverse_as_slice(Rebuilder& b, Operator op) {
  const auto axes = op[Role::axes].numbers();
  if (!axes) return {};
  const Dims dims = dims_of(op[Role::input]);
  const shapes::AxisSet reversed = shapes::axes_of(*axes, dims.size());
  shapes::Cuts cuts;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    cuts.push_back(reversed[axis] ? Cut{.start = dims[axis] - 1, .count = dims[axis], .stride = -1}
                                  : Cut{.count = dims[axis]});
  }
  return {strided(b, op[Role::input], cuts)};
}

}  // namespace shaper::forms
