// A MEAN that takes over the operator before it.

#include <algorithm>

#include "passes/infer/shapes/axes.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using shapes::AxisSet;

bool keeps_dims(Operator mean) { return mean.options<schema::ReducerOptions>().keep_dims(); }

/// The axes that `list` holds, counted from the front, if they are known and fit that rank.
std::optional<std::vector<size_t>> known_axes(Tensor list, size_t rank) {
  const auto numbers = list.numbers();
  if (!numbers) return std::nullopt;
  const auto limit = static_cast<int64_t>(rank);
  std::vector<size_t> axes;
  for (const int64_t axis : *numbers) {
    if (axis < -limit || axis >= limit) return std::nullopt;
    axes.push_back(shapes::axis_of(axis, rank));
  }
  return axes;
}

/// The axes of its input that `mean` reduces, if they are known and there are any.
std::optional<AxisSet> reduced_axes(Operator mean) {
  const Shape shape = mean[Role::input].shape();
  const auto axes = shape ? known_axes(mean[Role::axes], shape->size()) : std::nullopt;
  if (!axes || axes->empty()) return std::nullopt;
  AxisSet set;
  for (const size_t axis : *axes) set.set(axis);
  return set;
}

void become_mean_of(Patch& patch, Operator mean, Tensor input, AxisSet axes) {
  std::vector<int64_t> list;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis]) list.push_back(static_cast<int64_t>(axis));
  }
  patch.become(mean, OpCode::MEAN, {input, patch.int32s(list)}, mean.node().options);
}

}  // namespace

// MEAN(MEAN(x, a), b)  ->  MEAN(x, a and b), since all inner means are of equally many elements.
// Integers would be rounded once instead of twice. One MEAN keeps all reduced axes, or none.
void fuse_mean_with_mean(Patch& patch, Operator op) {
  const Operator inner = op[Role::input].sole_producer(OpCode::MEAN);
  const Tensor input = inner[Role::input];
  if (!input.is_float() || !op.result().is_float()) return;
  const auto first = reduced_axes(inner);
  const auto second = reduced_axes(op);
  if (!first || !second) return;

  AxisSet both = *first;
  if (keeps_dims(inner)) {
    both |= *second;
    if (!keeps_dims(op) && both != *second) return;
  } else {
    if (keeps_dims(op)) return;
    for (size_t axis = 0, left = 0; axis < both.size(); ++axis) {
      if (!(*first)[axis]) both[axis] = (*second)[left++];
    }
  }
  become_mean_of(patch, op, input, both);
}

// MEAN(TRANSPOSE(x, p), a)  ->  MEAN(x, p[a]), where the axes that are not reduced keep their
// order, or with keep_dims their places.
void fuse_transpose_with_mean(Patch& patch, Operator op) {
  const Operator transpose = op[Role::input].sole_producer(OpCode::TRANSPOSE);
  const Tensor input = transpose[Role::input];
  // With keep_dims, the axes decide among quantised kernels that round differently.
  if (!same_encoding(input, op[Role::input]) || (keeps_dims(op) && !input.is_float())) return;
  const Shape shape = input.shape();
  const auto permutation =
      shape ? known_axes(transpose[Role::permutation], shape->size()) : std::nullopt;
  const auto axes = reduced_axes(op);
  if (!permutation || !axes) return;

  AxisSet reduced;
  std::vector<size_t> kept;
  for (size_t axis = 0; axis < permutation->size(); ++axis) {
    const size_t source = (*permutation)[axis];
    if ((*axes)[axis]) {
      reduced.set(source);
    } else {
      if (keeps_dims(op) && source != axis) return;
      kept.push_back(source);
    }
  }
  if (!std::ranges::is_sorted(kept)) return;
  become_mean_of(patch, op, input, reduced);
}

}  // namespace shaper::rewrite
