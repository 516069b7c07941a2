#include <array>
#include <numbers>

#include "passes/resize/constants/formulas/formulas.h"

namespace shaper::resize::tables {
namespace {

/// `start + steps[0]*i + steps[1]*j + ...`
struct Ramp {
  double start = 0;
  std::vector<double> steps;
  double tolerance = 0;

  [[nodiscard]] bool near(double a, double b) const { return std::abs(a - b) <= tolerance; }
  [[nodiscard]] bool has_one_direction() const {
    return std::ranges::count(steps, 0.0) + 1 == std::ssize(steps);
  }
};

/// What one axis of size `n` adds to a line: `low + (step*i + shift + growth*n) / divisor`. The
/// divisor is 1, or for a normalised grid `n - shortfall`.
struct Progress {
  double step = 0;
  double shift = 0;
  double growth = 0;
  double low = 0;
  double shortfall = 0;
};

/// Any two numbers lie on a line, so they count only as the first two indices or cell centres.
bool is_evident(const Ramp& ramp, double step, size_t count) {
  if (count > 2 || step == 0) return true;
  return ramp.near(std::abs(step), 1) && ramp.near(ramp.start, std::round(2 * ramp.start) / 2);
}

std::optional<Ramp> fit_ramp(const std::vector<double>& values, const Counts& counts,
                             Precision precision) {
  Ramp ramp{.start = values[0], .steps = std::vector<double>(counts.size())};
  if (std::ranges::all_of(values, [&](double value) { return is_same(value, values[0]); }))
    return ramp;
  ramp.tolerance = precision.along(values);
  if (!std::isfinite(ramp.tolerance)) return std::nullopt;
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    const size_t last = counts[axis] - 1;
    const double rise = values[last * count_of(std::span(counts).subspan(axis + 1))] - values[0];
    ramp.steps[axis] = rise / static_cast<double>(last);
    if (!is_evident(ramp, ramp.steps[axis], counts[axis])) return std::nullopt;
  }
  Counts index(counts.size());
  for (const double value : values) {
    double expected = ramp.start;
    for (size_t axis = 0; axis < counts.size(); ++axis)
      expected += ramp.steps[axis] * static_cast<double>(index[axis]);
    if (!ramp.near(value, expected)) return std::nullopt;
    advance(index, counts);
  }
  return ramp;
}

/// A grid that spans a unit interval or a turn, by its endpoints, cell centres or cell edges.
std::optional<Progress> as_normalised(const Ramp& ramp, double step, double count) {
  constexpr double pi = std::numbers::pi;
  constexpr std::array<std::pair<double, double>, 6> spans{
      {{0, 1}, {-1, 1}, {-0.5, 0.5}, {0, pi}, {0, 2 * pi}, {-pi, pi}}};
  constexpr std::array<std::pair<double, double>, 4> shifts_and_shortfalls{
      {{0, 1}, {0.5, 0}, {0, 0}, {1, 0}}};
  constexpr double coarsest = 0.1;
  if (count < 3 || !ramp.has_one_direction() || ramp.tolerance > coarsest) return std::nullopt;
  std::optional<Progress> best;
  double least_error = ramp.tolerance;
  for (auto [from, to] : spans) {
    if (step < 0) std::swap(from, to);
    for (const auto& [shift, shortfall] : shifts_and_shortfalls) {
      const double cell = (to - from) / (count - shortfall);
      const double first = from + shift * cell - ramp.start;
      const double error = std::max(std::abs(first), std::abs(first + (cell - step) * (count - 1)));
      if (error >= least_error) continue;
      least_error = error;
      best = {.step = to - from, .shift = shift * (to - from), .low = from, .shortfall = shortfall};
    }
  }
  return best;
}

/// A range that reaches 0 at its end counts from there.
Progress as_anchored(const Ramp& ramp, double step, double count) {
  const auto is_zero_at = [&](double index) { return ramp.near(ramp.start + step * index, 0); };
  if (step == 0 || is_zero_at(0)) return {.step = step};
  if (is_zero_at(count - 1) || is_zero_at(count - 0.5) || is_zero_at(count))
    return {.step = step, .shift = step * count, .growth = -step};
  if (is_zero_at((count - 1) / 2) || is_zero_at(count / 2))
    fail<Doubt>("is a range with 0 in the middle, which could grow at either end");
  return {.step = step};
}

/// What one axis adds to each line. A normalised line takes its start with it.
Expression progress_along(const Block& block, const Lines& lines, std::vector<Ramp>& ramps,
                          size_t axis, size_t nth) {
  const auto count = static_cast<double>(block.counts[axis]);
  std::vector<Progress> fits;
  size_t varying = 0;
  size_t normalised = 0;
  for (const Ramp& ramp : ramps) {
    const double step = ramp.steps[nth];
    const auto fit = step == 0 ? std::nullopt : as_normalised(ramp, step, count);
    varying += step == 0 ? 0U : 1U;
    normalised += fit ? 1U : 0U;
    fits.push_back(fit.value_or(Progress{}));
  }
  // One of many slopes may be 1/n by chance, as in ALiBi.
  const bool is_normalised = normalised > 0 && normalised == varying;
  if (!is_normalised && normalised > 0 && 2 * normalised >= varying)
    fail<Doubt>("has ranges of which only some are normalised to its size");
  for (size_t line = 0; line < ramps.size(); ++line) {
    Ramp& ramp = ramps[line];
    if (!is_normalised) fits[line] = as_anchored(ramp, ramp.steps[nth], count);
    if (is_normalised && ramp.steps[nth] != 0) ramp.start = fits[line].low;
  }
  const auto each = [&](double Progress::* member) { return coefficients(lines, fits, member); };
  const Expression size = Expression::size(axis);
  Expression distance = each(&Progress::step) * Expression::index(axis) +
                        (each(&Progress::shift) + each(&Progress::growth) * size);
  if (!is_normalised) return distance;
  return distance / maximum(size - each(&Progress::shortfall), Expression::number(1));
}

/// A range that was reshaped, whose outer steps are the inner sizes.
std::optional<Fit> fit_flat_range(const Block& block) {
  if (count_of(block.counts) == std::ranges::max(block.counts)) return std::nullopt;
  const auto ramp = fit_ramp(block.values, {block.values.size()}, block.precision);
  if (!ramp) return std::nullopt;
  const auto count = static_cast<double>(block.values.size());
  Expression place = Expression::number(0);
  Expression size = Expression::number(1);
  for (size_t axis = 0; axis < block.counts.size(); ++axis) {
    if (block.counts[axis] == 1) continue;
    place = place * Expression::size(axis) + Expression::index(axis);
    size = size * Expression::size(axis);
  }
  if (as_normalised(*ramp, ramp->steps[0], count))
    fail<Doubt>("is a range that is normalised over several axes");
  const Progress fit = as_anchored(*ramp, ramp->steps[0], count);
  return Fit{.pattern = Pattern::range,
             .expression = Expression::number(fit.step) * place +
                           Expression::number(fit.growth) * size +
                           Expression::number(ramp->start + fit.shift)};
}

void require_steps_free_of_sizes(const Ramp& ramp, const Counts& counts) {
  for (size_t inner = 0; inner < counts.size(); ++inner) {
    const double run = ramp.steps[inner] * static_cast<double>(counts[inner]);
    for (size_t outer = 0; outer < counts.size() && run != 0; ++outer) {
      if (outer != inner && ramp.near(ramp.steps[outer], run))
        fail<Doubt>("is a grid with a step that may be the size {} of an axis", counts[inner]);
    }
  }
}

}  // namespace

std::optional<Fit> fit_range(const Block& block) {
  if (auto flat = fit_flat_range(block)) return flat;
  const Counts along = block.varying_axes();
  Counts counts;
  for (const size_t axis : along) counts.push_back(block.counts[axis]);
  const Lines lines(block, along);
  std::vector<Ramp> ramps;
  for (size_t line = 0; line < lines.size(); ++line) {
    auto ramp = fit_ramp(lines[line], counts, block.precision);
    if (!ramp) return std::nullopt;
    ramps.push_back(std::move(*ramp));
  }
  for (const Ramp& ramp : ramps) require_steps_free_of_sizes(ramp, counts);
  Expression sum = Expression::number(0);
  for (size_t nth = 0; nth < along.size(); ++nth)
    sum = sum + progress_along(block, lines, ramps, along[nth], nth);
  return Fit{.pattern = Pattern::range,
             .expression = sum + coefficients(lines, ramps, &Ramp::start)};
}

}  // namespace shaper::resize::tables
