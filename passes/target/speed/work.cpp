#include "passes/target/speed/work.h"

#include <algorithm>
#include <cmath>

#include "passes/analysis/cost.h"
#include "passes/analysis/inner_loops.h"
#include "passes/infer/shapes/axes.h"
#include "passes/target/tables/common_limits.h"

namespace shaper::speed {
namespace {

using enum OpCode;

/// The channels that a kernel computes at once.
constexpr double lanes = 16;
/// Two single elements are picked in the time that a copy takes to start.
constexpr double elements_per_start = 2;
constexpr double cached_bytes = 0x1p22;

double in_whole_vectors(double channels) { return std::ceil(channels / lanes) * lanes; }

double size_of(Tensor tensor, int64_t axis) { return nominal(limits::size_of(tensor, axis)); }

double count_from(Tensor tensor, size_t axis) {
  return nominal_count(part(when::dims(tensor), axis));
}

/// The elements that lie side by side both in a tensor and in one that differs along some axes.
double common_run(const Dims& a, const Dims& b) {
  double run = 1;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim of_a = a[a.size() - back];
    const Dim of_b = b[b.size() - back];
    run *= std::min(nominal(of_a), nominal(of_b));
    if (!of_a.identical(of_b)) break;
  }
  return run;
}

/// The same for the operators that have an axis option, and no slices of one rank.
double run_behind_axis(Operator op) {
  const Tensor whole = op.is(PACK) ? op.result() : op[Role::input];
  if (whole.rank() == 0) return 1;
  return count_from(whole, shapes::axis_of(op.node().options.scalar("axis"), whole.rank()) + 1);
}

/// Each axis is repeated once those behind it are complete.
double copies_in_tile(const Dims& from, const Dims& to) {
  double copies = 0;
  for (size_t axis = 0; axis < std::min(from.size(), to.size()); ++axis)
    copies += nominal_count(part(from, 0, axis)) * nominal(to[axis]) / nominal(from[axis]);
  return copies;
}

Shuffle shuffle_of(Operator transpose) {
  const auto order = permutation_of(transpose);
  return order ? Shuffle{transpose[Role::input].dims(), *order}.shortest() : Shuffle{};
}

}  // namespace

Work of_results(Operator op) {
  Work work;
  for (size_t index = 0; index < op.node().results.size(); ++index)
    work.elements += nominal_count(op.result(index));
  return work;
}

Work of_rows(Operator op) {
  const double elements = nominal_count(op.operand(0));
  return {.elements = elements, .loops = elements / size_of(op.operand(0), -1)};
}

Work of_broadcast(Operator op) {
  const Tensor result = op.result();
  absl::InlinedVector<Dims, 3> shapes;
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
    const Tensor operand = op.operand(slot);
    if (nominal_count(operand) > 1 && !same_shape(operand, result))
      shapes.push_back(at_rank(operand.dims(), result.rank()));
  }
  if (shapes.empty() || !result.value().fact.shape) return of_results(op);
  shapes.push_back(result.dims());
  return {.elements = nominal_count(result),
          .loops = count_loops(Loops::broadcasting, shapes, identity(result.rank()))};
}

Work of_reduction(Operator op) {
  const Tensor input = op[Role::input];
  const auto axes = op[Role::axes].numbers();
  if (!axes || input.rank() == 0) return of_rows(op);
  const shapes::AxisSet reduced = shapes::axes_of(*axes, input.rank());
  std::array shapes{input.dims(), input.dims()};
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    if (reduced[axis]) shapes[1][axis] = 1;
  }
  return {.elements = nominal_count(input),
          .loops = count_loops(Loops::reducing, shapes, identity(input.rank()))};
}

Work of_copy(Operator op) {
  Work work = of_results(op);
  const Tensor input = op[Role::input];
  const auto add_piece = [&](Tensor piece, Tensor whole) {
    work.loops += nominal_count(piece) / common_run(when::dims(piece), when::dims(whole));
  };
  switch (op.code()) {
    case GATHER:
    case PACK:
    case UNPACK: work.loops = work.elements / run_behind_axis(op); break;
    case GATHER_ND:
      work.loops = nominal_count(op[Role::indices]) / size_of(op[Role::indices], -1);
      break;
    case RESIZE_BILINEAR:
    case RESIZE_NEAREST_NEIGHBOR: work.loops = work.elements / size_of(input, -1); break;
    case TILE: work.loops = copies_in_tile(when::dims(input), when::dims(op.result())); break;
    case CONCATENATION:
      for (const Tensor piece : op.operands()) add_piece(piece, op.result());
      break;
    default:
      for (const Tensor piece : op.results()) add_piece(piece, input);
  }
  return work;
}

Work of_strided_copy(Operator op) {
  const auto cuts = cuts_of(op);
  const shapes::Cut row = cuts && !cuts->empty() ? cuts->back() : shapes::Cut{};
  const double elements = nominal_count(op.result());
  const double picked = row.stride == 1 ? 0 : elements / elements_per_start;
  return {.elements = elements, .loops = elements / nominal(row.count) + picked};
}

Work of_pad(Operator op) {
  const Dims& from = when::dims(op[Role::input]);
  const Dims& to = when::dims(op.result());
  size_t axis = std::min(from.size(), to.size());
  while (axis > 0 && from[axis - 1].identical(to[axis - 1])) --axis;
  const double run = axis == to.size() ? size_of(op.result(), -1) : count_from(op.result(), axis);
  const double elements = nominal_count(op.result());
  return {.elements = elements, .loops = elements / run};
}

bool keeps_last_axis(Operator transpose) {
  const auto [sizes, order] = shuffle_of(transpose);
  return order.empty() || (order.back() + 1 == order.size() && sizes.back() != 2);
}

Work of_transpose(Operator op) {
  Work work = of_results(op);
  const auto [sizes, order] = shuffle_of(op);
  if (order.empty()) return work;
  work.loops = keeps_last_axis(op)
                   ? work.elements / nominal(sizes.back())
                   : work.elements * transpose_slowdown(sizes, identity(order.size()), order);
  return work;
}

Work of_product(Operator op) {
  const Tensor result = op.result();
  const double columns = size_of(result, -1) / groups_of(op);
  const double per_loop = op.is(BATCH_MATMUL) ? size_of(result, -2) * columns : columns;
  const double macs = nominal(macs_of(op));
  return {.elements = nominal_count(op.operand(1)),
          .loops = nominal_count(result) / per_loop,
          .macs = macs * in_whole_vectors(columns) / columns};
}

Work of_unrolled_product(Operator op) {
  const double macs = nominal(macs_of(op));
  return {.elements = macs / size_of(op.result(), -1), .macs = macs};
}

Work of_taps(Operator op, std::span<const int64_t> kernel_taps) {
  double taps = taps_of(op);
  const auto kernel = std::ranges::lower_bound(kernel_taps, static_cast<int64_t>(taps));
  if (kernel != kernel_taps.end()) taps = static_cast<double>(*kernel);
  const double channels = size_of(op.result(), -1);
  const double loops = nominal_count(op.result()) / channels * taps;
  return {.loops = loops, .macs = loops * in_whole_vectors(channels)};
}

double uncached_bytes(Operator op) {
  double bytes = 0;
  for (size_t index = 0; index < op.node().results.size(); ++index)
    bytes += nominal_bytes(op.result(index));
  return bytes > cached_bytes ? bytes : 0;
}

double taps_of(Operator op) {
  if (const Tensor filter = op[Role::filter]) return size_of(filter, 1) * size_of(filter, 2);
  const auto& pool = op.options<schema::Pool2DOptions>();
  return nominal(pool.filter_height()) * nominal(pool.filter_width());
}

double groups_of(Operator op) {
  if (!op.is(CONV_2D) && !op.is(DEPTHWISE_CONV_2D)) return 1;
  return size_of(op[Role::input], 3) / (op.is(CONV_2D) ? size_of(op[Role::filter], 3) : 1);
}

}  // namespace shaper::speed
