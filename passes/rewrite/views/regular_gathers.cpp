// Gathers whose indices are known and step evenly. Delegates and small runtimes take views and
// slices, but seldom a gather.

#include "passes/analysis/regular_indices.h"
#include "passes/edit/reshape_target.h"
#include "passes/rewrite/shapes/flexible_operator.h"
#include "passes/rewrite/table.h"
#include "passes/rewrite/views/view.h"

namespace shaper::rewrite {
namespace {

/// The positions that are taken along one axis of the input.
struct Stride {
  int64_t first = 0;
  int64_t step = 1;
  int64_t count = 1;
};

/// One for each addressed axis, if the gather takes every combination of them in order.
std::optional<std::vector<Stride>> strides_of(Operator op, AddressedAxes axes) {
  const bool has_columns = op.is(OpCode::GATHER_ND);
  std::vector<int64_t> places = *to_numbers(*op[Role::indices].shape());
  if (has_columns) places.pop_back();
  const int64_t rows = product(to_dims(places)).offset();
  if (axes.count == 1) places = {rows};
  std::vector<Stride> strides;
  size_t next_axis = 0;
  int64_t taken = 1;
  for (size_t column = 0; column < axes.count; ++column) {
    const auto positions = known_positions(op, op.slot(Role::indices),
                                           has_columns ? std::optional(column) : std::nullopt);
    if (!positions || positions->empty()) return std::nullopt;
    const auto [least, most] = std::ranges::minmax(*positions);
    if (least < 0 || most >= (*op[Role::input].shape())[axes.first + column].offset())
      return std::nullopt;
    Stride& stride = strides.emplace_back(Stride{.first = positions->front()});
    if (least == most) continue;
    const auto progression = find_progression(*positions, places);
    if (!progression || progression->axis < next_axis) return std::nullopt;
    next_axis = progression->axis + 1;
    stride.step = progression->step;
    stride.count = places[progression->axis];
    taken *= stride.count;
  }
  return taken == rows ? std::optional(strides) : std::nullopt;
}

Tensor add_slice(Patch& patch, Tensor input, size_t axis, const std::vector<Stride>& strides) {
  std::vector<int64_t> begins(input.shape()->size());
  std::vector<int64_t> sizes = numbers_or_dynamic(input.shape());
  for (const Stride& stride : strides) {
    begins[axis] = stride.first;
    sizes[axis++] = stride.count;
  }
  return patch.op(OpCode::SLICE, {input, patch.int32s(begins), patch.int32s(sizes)}, {}, input);
}

Tensor add_strided_slice(Patch& patch, Tensor input, size_t axis,
                         const std::vector<Stride>& strides) {
  const size_t rank = input.shape()->size();
  std::vector<int64_t> begins(rank);
  std::vector<int64_t> ends(rank);
  std::vector<int64_t> steps(rank, 1);
  int32_t open_ends = (1 << rank) - 1;
  for (const Stride& stride : strides) {
    begins[axis] = stride.first;
    steps[axis] = stride.step;
    const int64_t end =
        stride.first + (stride.step * (stride.count - 1)) + (stride.step > 0 ? 1 : -1);
    // An end of -1 would count from the back.
    if (end >= 0) {
      ends[axis] = end;
      open_ends &= ~(1 << axis);
    }
    ++axis;
  }
  return patch.op(
      OpCode::STRIDED_SLICE, {input, patch.int32s(begins), patch.int32s(ends), patch.int32s(steps)},
      patch.make(schema::CreateStridedSliceOptions, 0, open_ends, 0, 0, 0, false), input);
}

void gather_to_slice(Patch& patch, Operator op, AddressedAxes axes) {
  const Tensor input = op[Role::input];
  const Dims dims = *input.shape();
  if (dims.size() > common_rank) return;
  const auto strides = strides_of(op, axes);
  if (!strides) return;
  Dims sliced = dims;
  std::ranges::transform(*strides, sliced.begin() + axes.first, &Stride::count);
  const bool needs_reshape = sliced != op.result().shape();
  const bool skips = std::ranges::any_of(*strides, [](Stride each) { return each.step != 1; });
  // A gather copies all axes behind the addressed ones at once, and a STRIDED_SLICE only the last.
  const bool is_slower =
      skips && product(part(dims, axes.first + axes.count, dims.size() - 1)) != 1;
  if (is_slower || (needs_reshape && !portable_target(op.result().shape()))) return;
  const Tensor slice = (skips ? add_strided_slice : add_slice)(patch, input, axes.first, *strides);
  patch.replace(op, {slice});
}

}  // namespace

// GATHER(x, [0, 1, ..., n - 1])  ->  x or RESHAPE(x), and GATHER(x, [2, 3, 4])  ->  SLICE(x), with
// a STRIDED_SLICE for other steps. Likewise GATHER_ND. A constant table is for the folder.
void gather_to_view(Patch& patch, Operator op) {
  const Tensor input = op[Role::input];
  const Tensor indices = op[Role::indices];
  if (!indices.is_plain_constant() || !input.is_computed() || !takes_any_shape(input) ||
      !same_encoding(input, op.result()))
    return;
  const auto axes = addressed_axes(op);
  if (!axes) return;
  if (!gathers_all_in_order(op)) return gather_to_slice(patch, op, *axes);
  if (!(same_shape(input, op.result()) && bypass(patch, op.result(), input)))
    become_reshape(patch, op, input);
}

}  // namespace shaper::rewrite
