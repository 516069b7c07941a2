#include "passes/resize/constants/sampling.h"

namespace shaper::resize::tables {
namespace {

using Kernel = Sampling::Kernel;
using Alignment = Sampling::Alignment;

/// PyTorch computes positions in FLOAT32, which decides on which side of an element they fall.
Expression in_single(Expression value) {
  return Expression::of(Expression::Kind::single, {std::move(value)});
}

/// Keys' kernel, at a distance of up to 1, and of 1 to 2.
Expression near_cubic(const Expression& x, double a) { return (x * (a + 2) - (a + 3)) * x * x + 1; }
Expression far_cubic(const Expression& x, double a) { return (((x - 5) * x + 8) * x - 4) * a; }

/// The kernel is as much wider as the result is smaller, and ends at the border.
std::vector<Tap> smooth_taps(const Expression& position, const Expression& from,
                             const Expression& step) {
  constexpr double sharpness = -0.5;
  constexpr int reach = 2 * most_smooth_shrinking;
  const Expression zero = Expression::number(0);
  const Expression one = Expression::number(1);
  std::vector<Tap> taps;
  for (int offset = 1 - reach; offset <= reach; ++offset) {
    const Expression index = floored(position) + offset;
    const Expression away = (index - position) / maximum(step, one);
    const Expression distance = minimum(maximum(away, away * -1), Expression::number(2));
    const Expression weight = at_least_else(distance, one, far_cubic(distance, sharpness),
                                            near_cubic(distance, sharpness));
    const Expression margin = minimum(index, from - 1 - index);
    taps.push_back({.index = clamped(index, 0, from - 1),
                    .weight = at_least_else(margin, zero, weight, zero)});
  }
  return taps;
}

}  // namespace

Expression sampling_step(const Sampling& sampling, const Expression& from, const Expression& to) {
  if (sampling.alignment != Alignment::corners) return in_single(from / to);
  return in_single((from - 1) / maximum(to - 1, Expression::number(1)));
}

std::vector<Tap> taps_of(const Sampling& sampling, size_t axis, const Expression& from,
                         const Expression& step) {
  const double shift = sampling.alignment == Alignment::edges ? 0.5 : 0;
  const Expression one = Expression::number(1);
  const auto inside = [&](Expression index) { return clamped(std::move(index), 0, from - 1); };
  Expression position = in_single((Expression::index(axis) + shift) * step);
  if (sampling.kernel == Kernel::nearest) return {{inside(floored(position)), one}};
  position = in_single(std::move(position) - shift);
  if (sampling.kernel == Kernel::smooth_cubic) return smooth_taps(position, from, step);
  if (sampling.kernel == Kernel::linear) position = maximum(position, Expression::number(0));
  const Expression first = floored(position);
  const Expression past = position - first;
  if (sampling.kernel == Kernel::linear)
    return {{inside(first), one - past}, {inside(first + 1), past}};
  constexpr double sharpness = -0.75;
  return {{inside(first - 1), far_cubic(past + 1, sharpness)},
          {inside(first), near_cubic(past, sharpness)},
          {inside(first + 1), near_cubic(one - past, sharpness)},
          {inside(first + 2), far_cubic(one - past + 1, sharpness)}};
}

}  // namespace shaper::resize::tables
