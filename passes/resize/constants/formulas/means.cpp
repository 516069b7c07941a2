#include "passes/resize/constants/formulas/formulas.h"

namespace shaper::resize::tables {

std::optional<Fit> fit_mean(const Block& block) {
  const Expression stored = Expression::numbers(block.counts, block.values);
  if (stored.values.size() != 1 || block.precision.is_exact() || stored.is(0)) return std::nullopt;
  const auto is_mean_of = [&](size_t count) {
    return count > 1 && block.precision.matches(block.values[0], 1 / static_cast<double>(count));
  };
  const auto mean = [](Expression count) {
    return Fit{.pattern = Pattern::mean, .expression = Expression::number(1) / std::move(count)};
  };

  std::optional<size_t> found;
  size_t count = 1;
  Expression all = Expression::number(1);
  for (size_t axis = 0; axis < block.axes.size(); ++axis) {
    const Axis& each = block.axes[axis];
    if (!each.changes || each.old == 1) continue;
    count *= each.old;
    all = all * Expression::size(axis);
    if (!is_mean_of(each.old)) continue;
    if (found && block.axes[*found].size != each.size)
      fail<Doubt>("holds 1/{}, which could be the mean over either of two axes", each.old);
    found = axis;
  }
  if (found) return mean(Expression::size(*found));
  return is_mean_of(count) ? std::optional(mean(all)) : std::nullopt;
}

}  // namespace shaper::resize::tables
