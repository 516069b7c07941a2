// Other ways to write views, joins, splits and slices.

#include "passes/edit/reshape_target.h"
#include "passes/infer/shapes/axes.h"
#include "passes/lower/cuts.h"
#include "passes/lower/forms.h"
#include "passes/target/tables/common_limits.h"

namespace shaper::lower {
namespace {

using enum OpCode;
using shapes::Cut;

constexpr size_t pieces_per_step = 8;

size_t split_axis(Operator op) {
  const size_t rank = op[Role::input].rank();
  if (op.is(UNPACK)) return stated_axis(op, rank);
  const auto axis = op[Role::axis].numbers();
  require(axis && axis->size() == 1);
  return shapes::axis_of(axis->front(), rank);
}

}  // namespace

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
  const size_t axis = stated_axis(op, dims.size());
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
  const size_t axis = stated_axis(op, op.result().rank());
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
