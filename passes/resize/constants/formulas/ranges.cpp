#include <array>
#include <numbers>
#include <set>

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

/// What one axis of size `n` adds to a line: `low + (step*i + shift + growth*n + half*(n//2)) /
/// divisor`. The divisor is 1, or for a normalised grid `n - shortfall`.
struct Progress {
  double step = 0;
  double shift = 0;
  double growth = 0;
  double half = 0;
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
  if (is_uniform(values)) return ramp;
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

using Span = std::pair<double, double>;

/// A unit interval, or a turn.
constexpr std::array<Span, 6> usual_spans{{{0, 1},
                                           {-1, 1},
                                           {-0.5, 0.5},
                                           {0, std::numbers::pi},
                                           {0, 2 * std::numbers::pi},
                                           {-std::numbers::pi, std::numbers::pi}}};

/// Whether a programmer would write it down: it has one digit, or is a power of 2 or a few turns.
bool is_round(double number, double tolerance) {
  const double size = std::abs(number);
  if (size <= tolerance) return true;
  const auto is_multiple_of = [&](double unit) {
    return std::abs(std::round(size / unit) * unit - size) <= tolerance;
  };
  return is_multiple_of(std::pow(10, std::floor(std::log10(size + tolerance)))) ||
         is_multiple_of(std::exp2(std::round(std::log2(size)))) ||
         (size < 100 && is_multiple_of(std::numbers::pi));
}

/// The spans between round numbers that a line may cover, by its endpoints or its cells.
std::vector<Span> round_spans(const Ramp& ramp, double step, double count) {
  std::vector<Span> spans;
  for (const auto& [before, after] : std::array<Span, 4>{{{0, 0}, {0.5, 0.5}, {0, 1}, {1, 0}}}) {
    const double from = ramp.start - before * step;
    const double to = ramp.start + (count - 1 + after) * step;
    if (is_round(from, 2 * ramp.tolerance) && is_round(to, 2 * ramp.tolerance))
      spans.emplace_back(std::min(from, to), std::max(from, to));
  }
  return spans;
}

/// A grid that covers one of these spans, by its endpoints, cell centres or cell edges.
std::optional<Progress> as_normalised(const Ramp& ramp, double step, double count,
                                      std::span<const Span> spans = usual_spans) {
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

/// Where a range with a fixed step has its fixed point.
enum class Anchoring : uint8_t { usual, start, end };

bool is_zero_at(const Ramp& ramp, double step, double index) {
  return ramp.near(ramp.start + step * index, 0);
}

bool has_zero_at_end(const Ramp& ramp, double step, double count) {
  return is_zero_at(ramp, step, count - 1) || is_zero_at(ramp, step, count - 0.5) ||
         is_zero_at(ramp, step, count);
}

bool has_zero_in_middle(const Ramp& ramp, double step, double count) {
  return step != 0 && !is_zero_at(ramp, step, 0) && !has_zero_at_end(ramp, step, count) &&
         (is_zero_at(ramp, step, (count - 1) / 2) || is_zero_at(ramp, step, count / 2));
}

/// A range that reaches 0 at its end, or in its middle, usually counts from there.
Progress as_anchored(const Ramp& ramp, double step, double count, Anchoring anchoring) {
  const Progress from_end{.step = step, .shift = step * count, .growth = -step};
  if (step == 0 || is_zero_at(ramp, step, 0)) return {.step = step};
  if (has_zero_at_end(ramp, step, count)) return from_end;
  if (!has_zero_in_middle(ramp, step, count) || anchoring == Anchoring::start)
    return {.step = step};
  if (anchoring == Anchoring::end) return from_end;
  const double half = std::floor(count / 2);
  if (is_zero_at(ramp, step, half)) return {.step = step, .shift = step * half, .half = -step};
  return {.step = step, .shift = step * count / 2, .growth = -step / 2};
}

/// One way in which all lines go on along one axis.
struct Course {
  std::string_view name;
  std::string_view meaning;
  std::vector<Progress> lines;
  bool is_normalised = false;  ///< Each line that varies takes its start with it.
};

std::vector<Course> courses_along(const std::vector<Ramp>& ramps, size_t nth, double count) {
  Course spanning{.name = "span", .meaning = "it covers the same span", .is_normalised = true};
  std::set<double> steps;
  size_t usual = 0;
  size_t spanned = 0;
  bool has_round_steps = true;
  bool has_telling_step = false;
  bool is_centred = false;
  for (const Ramp& ramp : ramps) {
    const double step = ramp.steps[nth];
    const double tolerance = ramp.tolerance / (count - 1);
    auto fit = step == 0 ? Progress{} : as_normalised(ramp, step, count);
    usual += fit ? 1U : 0U;
    // Whole steps are indices, or strides.
    if (!fit && std::abs(step - std::round(step)) > tolerance)
      fit = as_normalised(ramp, step, count, round_spans(ramp, step, count));
    spanned += fit ? 1U : 0U;
    spanning.lines.push_back(
        fit.value_or(Progress{.step = step * (count - 1), .low = ramp.start, .shortfall = 1}));
    if (step == 0) continue;
    steps.insert(std::abs(step));
    has_round_steps &= is_round(step, tolerance) || std::abs(step - std::round(step)) <= tolerance;
    const double decades = std::log10(std::abs(step));
    has_telling_step |= ramp.start == 0 && std::abs(decades - std::round(decades)) < 1e-6;
    is_centred |= has_zero_in_middle(ramp, step, count);
  }
  const auto stepping = [&](std::string_view name, std::string_view meaning, Anchoring anchoring) {
    Course course{.name = name, .meaning = meaning};
    for (const Ramp& ramp : ramps)
      course.lines.push_back(as_anchored(ramp, ramp.steps[nth], count, anchoring));
    return course;
  };
  std::vector courses{stepping("step", "it keeps its step", Anchoring::usual)};
  if (steps.empty()) return courses;
  if (usual == ramps.size() && !has_telling_step) return {spanning};
  if (is_centred) {
    courses.push_back(stepping("start", "it keeps its step and its start", Anchoring::start));
    courses.push_back(stepping("end", "it keeps its step and its end", Anchoring::end));
  }
  // Slopes that are powers of 2 give round spans by chance, as in ALiBi.
  const bool is_span_likely = usual == ramps.size() || !has_round_steps;
  if (spanned == ramps.size() && (is_span_likely || steps.size() == 1))
    courses.insert(is_span_likely ? courses.begin() : courses.end(), spanning);
  // A step that nobody would write down may well be made of the size.
  if (spanned < ramps.size() && !has_round_steps && steps.size() <= 2) courses.push_back(spanning);
  return courses;
}

/// What one axis adds to each line. A normalised line takes its start with it.
Expression progress_along(const Lines& lines, const Course& course, size_t axis,
                          std::vector<double>& starts) {
  for (size_t line = 0; line < starts.size(); ++line) {
    if (course.is_normalised && course.lines[line].step != 0) starts[line] = course.lines[line].low;
  }
  const auto each = [&](double Progress::* member) {
    return coefficients(lines, course.lines, member);
  };
  const Expression size = Expression::size(axis);
  Expression distance = each(&Progress::step) * Expression::index(axis) +
                        (each(&Progress::shift) + each(&Progress::growth) * size +
                         each(&Progress::half) * floored(size * 0.5));
  if (!course.is_normalised) return distance;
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
    fail<TiedToSize>("is a range that is normalised over several axes");
  if (has_zero_in_middle(*ramp, ramp->steps[0], count))
    fail<TiedToSize>("is a range over several axes with 0 in the middle");
  const Progress fit = as_anchored(*ramp, ramp->steps[0], count, Anchoring::usual);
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
        fail<TiedToSize>("is a grid with a step that may be the size {} of an axis", counts[inner]);
    }
  }
}

}  // namespace

Fits fit_range(const Block& block) {
  if (block.is_boolean) return {};
  if (auto flat = fit_flat_range(block)) return {*flat};
  const Counts along = block.varying_axes();
  Counts counts;
  for (const size_t axis : along) counts.push_back(block.counts[axis]);
  const Lines lines(block, along);
  std::vector<Ramp> ramps;
  for (size_t line = 0; line < lines.size(); ++line) {
    auto ramp = fit_ramp(lines[line], counts, block.precision);
    if (!ramp) return {};
    ramps.push_back(std::move(*ramp));
  }
  for (const Ramp& ramp : ramps) require_steps_free_of_sizes(ramp, counts);
  std::vector<std::vector<Course>> courses;
  for (size_t nth = 0; nth < along.size(); ++nth)
    courses.push_back(courses_along(ramps, nth, static_cast<double>(counts[nth])));
  // The axes take the courses of one name together.
  Fits fits;
  for (const Course& lead : *std::ranges::max_element(courses, {}, &std::vector<Course>::size)) {
    std::vector<double> starts;
    for (const Ramp& ramp : ramps) starts.push_back(ramp.start);
    Expression sum = Expression::number(0);
    for (size_t nth = 0; nth < along.size(); ++nth) {
      const auto named = std::ranges::find(courses[nth], lead.name, &Course::name);
      sum = std::move(sum) + progress_along(lines,
                                            named == courses[nth].end() ? courses[nth][0] : *named,
                                            along[nth], starts);
    }
    fits.push_back({.pattern = Pattern::range,
                    .expression = std::move(sum) + Expression::numbers(lines.counts(), starts),
                    .name = std::string(lead.name),
                    .meaning = std::string(lead.meaning),
                    .is_normalised = lead.is_normalised});
  }
  return fits;
}

Fits fit_reciprocal(const Block& block) {
  Block inverse{.axes = block.axes, .counts = block.counts};
  for (const double value : block.values) {
    if (!(value > 0 && value <= 1) || !block.precision.matches(value, 1 / std::round(1 / value)))
      return {};
    inverse.values.push_back(std::round(1 / value));
  }
  Fits fits = block.precision.step == 0 ? fit_range(inverse) : Fits{};
  for (Fit& fit : fits) fit.expression = Expression::number(1) / std::move(fit.expression);
  return fits;
}

}  // namespace shaper::resize::tables
