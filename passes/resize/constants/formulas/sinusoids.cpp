// Each element confines the frequency of its line to an interval, so what is left after all of
// them both proves the formula and bounds its error.

#include <array>
#include <numbers>

#include "passes/resize/constants/formulas/formulas.h"

namespace shaper::resize::tables {
namespace {

constexpr double half_turn = std::numbers::pi;

struct Interval {
  double low = 0;
  double high = 0;

  [[nodiscard]] bool is_empty() const { return !(low <= high); }
  [[nodiscard]] bool contains(double value) const { return low <= value && value <= high; }
  [[nodiscard]] double middle() const { return (low + high) / 2; }
  [[nodiscard]] Interval meet(Interval other) const {
    return {.low = std::max(low, other.low), .high = std::min(high, other.high)};
  }
  [[nodiscard]] Interval loosened(double share) const {
    return {.low = low * (1 - share), .high = high * (1 + share)};
  }
};

/// `amplitude * cos(frequency*i + quarters*pi/2)` along the `nth` axis that varies.
struct Wave {
  size_t nth = 0;
  int quarters = 0;
  Interval frequency;
  bool is_flat = false;

  [[nodiscard]] double phase() const { return quarters * half_turn / 2; }
};

/// The first angle from `angle` on whose distance from a whole turn is within `allowed`.
double next_angle(double angle, Interval allowed) {
  const double turn = 2 * half_turn;
  const double base = std::floor(angle / turn) * turn;
  if (angle <= base + allowed.high) return std::max(angle, base + allowed.low);
  if (angle <= base + turn - allowed.low) return std::max(angle, base + turn - allowed.high);
  return base + turn + allowed.low;
}

Interval confine_frequency(Wave wave, const std::vector<double>& line, double amplitude,
                           double tolerance) {
  if (!(std::abs(line[0] / amplitude - std::cos(wave.phase())) <= tolerance)) return {.low = 1};
  Interval& frequency = wave.frequency;
  for (size_t at = 1; at < line.size() && !frequency.is_empty(); ++at) {
    const auto i = static_cast<double>(at);
    const double value = line[at] / amplitude;
    if (!(std::abs(value) <= 1 + tolerance)) return {.low = 1};
    const double slack = single_rounding * frequency.high * i;
    const Interval allowed{
        .low = std::max(std::acos(std::min(value + tolerance, 1.0)) - slack, 0.0),
        .high = std::min(std::acos(std::max(value - tolerance, -1.0)) + slack, half_turn)};
    frequency = frequency.meet(
        {.low = (next_angle(frequency.low * i + wave.phase(), allowed) - wave.phase()) / i,
         .high = (-next_angle(-frequency.high * i - wave.phase(), allowed) - wave.phase()) / i});
  }
  return frequency;
}

/// Whether the middle of the interval, which may have had gaps, does reproduce the line.
bool reproduces_line(const Wave& wave, const std::vector<double>& line, double amplitude,
                     double tolerance) {
  for (size_t i = 0; i < line.size(); ++i) {
    const double angle = wave.frequency.middle() * static_cast<double>(i);
    const double error = std::abs(std::cos(angle + wave.phase()) - line[i] / amplitude);
    if (!(error <= 2 * (tolerance + single_rounding * angle))) return false;
  }
  return true;
}

std::optional<Wave> fit_wave(const std::vector<double>& line, double amplitude, double tolerance) {
  // A slow sine is within the tolerance of its negative, so its last element decides the sign.
  const int sine = line.back() < 0 ? 1 : 3;
  for (const double least : {0.0, half_turn / 2}) {
    for (const int quarters : {0, 2, sine, 4 - sine}) {
      Wave wave{.quarters = quarters, .frequency = {.low = least, .high = least + half_turn / 2}};
      wave.frequency = confine_frequency(wave, line, amplitude, tolerance);
      if (!wave.frequency.is_empty() && reproduces_line(wave, line, amplitude, tolerance))
        return wave;
    }
  }
  return std::nullopt;
}

/// A line of a block with several axes that vary, along the only one that it depends on.
struct Strand {
  size_t nth = 0;
  std::vector<double> values;
  bool is_flat = false;
};

std::optional<std::vector<Strand>> strands_of(const Block& block, const Lines& lines) {
  Counts counts;
  for (const size_t axis : block.varying_axes()) counts.push_back(block.counts[axis]);
  std::vector<Strand> strands;
  for (size_t line = 0; line < lines.size(); ++line) {
    Block plane{.counts = counts, .values = lines[line]};
    Counts varying;
    for (size_t nth = 0; nth < counts.size(); ++nth) {
      if (!plane.repeats_along(nth)) varying.push_back(nth);
    }
    if (varying.size() > 1) return std::nullopt;
    Strand& strand = strands.emplace_back(
        Strand{.nth = varying.empty() ? 0 : varying[0], .is_flat = varying.empty()});
    const size_t stride = plane.stride(strand.nth);
    for (size_t i = 0; i < counts[strand.nth]; ++i)
      strand.values.push_back(plane.values[i * stride]);
  }
  return strands;
}

/// For a table that is scaled, as by YaRN: the first element of a cosine, or what the first three
/// of the fastest sine imply.
double scaled_amplitude(const std::vector<Strand>& strands, Precision precision) {
  const auto largest_at = [&](size_t i) -> const std::vector<double>& {
    return std::ranges::max_element(strands, {},
                                    [&](const Strand& strand) {
                                      return strand.is_flat ? 0 : std::abs(strand.values[i]);
                                    })
        ->values;
  };
  if (const double first = std::abs(largest_at(0)[0]); first > precision.step) return first;
  const std::vector<double>& sine = largest_at(1);
  return std::abs(sine[1]) / std::sin(std::acos(sine[2] / (2 * sine[1])));
}

std::optional<std::vector<Wave>> fit_waves(const std::vector<Strand>& strands, double amplitude,
                                           double tolerance) {
  // Anything fits a wave that is only a few steps high.
  constexpr double coarsest = 0.05;
  if (!(tolerance < coarsest)) return std::nullopt;
  std::vector<Wave> waves;
  for (const Strand& strand : strands) {
    auto wave = fit_wave(strand.values, amplitude, tolerance);
    if (!wave) return std::nullopt;
    wave->nth = strand.nth;
    wave->is_flat = strand.is_flat;
    waves.push_back(*wave);
  }
  return waves;
}

/// Narrows the frequencies to `first * ratio^k`, if they follow that law with
/// `k = line / repeats % period`. A slow cosine says little of its own frequency.
bool apply_geometric_law(std::vector<Wave>& waves, size_t repeats, size_t period) {
  constexpr double power_rounding = 4 * single_rounding;
  const auto power = [&](size_t line) { return static_cast<double>(line / repeats % period); };
  Interval first = waves[0].frequency;
  if (first.contains(1)) first = {.low = 1, .high = 1};
  if (first.low <= 0) return false;
  Interval ratio{.low = 0, .high = 1};
  for (size_t line = 0; line < waves.size(); ++line) {
    const Interval own = waves[line].frequency.loosened(power_rounding);
    const double k = power(line);
    if (k == 0 && own.meet(first).is_empty()) return false;
    if (k == 0) continue;
    ratio = ratio.meet({.low = std::pow(own.low / first.high, 1 / k),
                        .high = std::pow(own.high / first.low, 1 / k)});
  }
  if (ratio.is_empty()) return false;
  for (size_t line = 0; line < waves.size(); ++line) {
    const Interval lawful{.low = first.low * std::pow(ratio.low, power(line)),
                          .high = first.high * std::pow(ratio.high, power(line))};
    const Interval both = waves[line].frequency.meet(lawful);
    if (!both.is_empty()) waves[line].frequency = both;
  }
  return true;
}

/// Tries the columns in pairs and singly, and in runs from the shortest on.
void narrow_by_law(std::vector<Wave>& waves) {
  for (size_t period = 2; period <= waves.size(); ++period) {
    for (const size_t repeats : {size_t{2}, size_t{1}}) {
      if (waves.size() % (period * repeats) == 0 && apply_geometric_law(waves, repeats, period))
        return;
    }
  }
}

/// Whether some frequency in the interval fits whole half periods into the axis.
bool divides_axis(Interval frequency, size_t count) {
  return std::ranges::any_of(std::array{count, count - 1}, [&](size_t length) {
    const double unit = half_turn / static_cast<double>(length);
    return !frequency.contains(1) &&
           std::max(std::ceil(frequency.low / unit), 1.0) * unit <= frequency.high;
  });
}

/// The frequency of a sinusoid of any phase, by `x[i-1] + x[i+1] = 2*cos(w)*x[i]`.
std::optional<double> recurrence_frequency(const std::vector<double>& x, Precision precision) {
  double products = 0;
  double squares = 0;
  double largest = 0;
  for (size_t i = 1; i + 1 < x.size(); ++i) {
    products += x[i] * (x[i - 1] + x[i + 1]);
    squares += x[i] * x[i];
    largest = std::max(largest, std::abs(x[i]));
  }
  const double factor = squares == 0 ? 2 : products / squares;
  const double tolerance = 4 * precision.along(x) + 1e-4 * largest;
  for (size_t i = 1; i + 1 < x.size(); ++i) {
    if (!(std::abs(x[i - 1] + x[i + 1] - factor * x[i]) <= tolerance)) return std::nullopt;
  }
  return std::acos(std::clamp(factor / 2, -1.0, 1.0));
}

bool is_mirrored(std::span<const double> line, Precision precision) {
  const double tolerance = precision.along(line);
  return std::equal(line.begin(), line.end(), line.rbegin(),
                    [&](double a, double b) { return a == b || std::abs(a - b) <= tolerance; });
}

Fit wave_formula(const Block& block, const Lines& lines, const std::vector<Wave>& waves,
                 double amplitude) {
  const Counts along = block.varying_axes();
  Fit fit{.pattern = Pattern::sinusoid, .amplitude = amplitude};
  Expression angle = Expression::number(0);
  // A line that shows no change stays so, unless the law gave it a frequency.
  const auto frequency = [](const Wave& wave) {
    return wave.is_flat && wave.frequency.low == 0 ? 0 : wave.frequency.middle();
  };
  for (size_t nth = 0; nth < along.size(); ++nth) {
    const auto own = [&](const Wave& wave) { return wave.nth == nth ? frequency(wave) : 0; };
    angle = angle + coefficients(lines, waves, own) * Expression::index(along[nth]);
  }
  for (const Wave& wave : waves) {
    fit.drifts.push_back({.axis = along[wave.nth],
                          .frequency = wave.frequency.high,
                          .error = amplitude * (wave.frequency.high - frequency(wave)),
                          .is_cosine = wave.quarters % 2 == 0});
  }
  angle = angle + coefficients(lines, waves, &Wave::phase);
  fit.expression =
      Expression::number(amplitude) * Expression::of(Expression::Kind::cosine, {angle});
  return fit;
}

}  // namespace

Fits fit_sinusoid(const Block& block) {
  const Counts along = block.varying_axes();
  size_t shortest = SIZE_MAX;
  for (const size_t axis : along) shortest = std::min(shortest, block.counts[axis]);
  if (block.precision.is_exact() || shortest < 3) return {};
  const Lines lines(block, along);
  const auto strands = strands_of(block, lines);
  if (!strands) return {};

  double amplitude = 1;
  auto waves = fit_waves(*strands, amplitude, block.precision.at(1));
  if (!waves && shortest > 3) {
    amplitude = scaled_amplitude(*strands, block.precision);
    waves = fit_waves(*strands, amplitude, 2 * block.precision.at(amplitude) / amplitude);
  }
  if (!waves) return {};
  const Wave fastest = std::ranges::max(*waves, {}, [](const Wave& w) { return w.frequency.low; });
  const size_t count = block.counts[along[fastest.nth]];
  if (divides_axis(fastest.frequency.loosened(4 * single_rounding), count))
    fail<TiedToSize>("is a sinusoid whose frequency is tied to the size {}, as in a DFT", count);
  // With several axes, a flat line does not tell which of them it would follow.
  if (along.size() == 1 || std::ranges::none_of(*waves, &Wave::is_flat)) narrow_by_law(*waves);
  return {wave_formula(block, lines, *waves, amplitude)};
}

bool is_tied_to_size(const Block& block) {
  constexpr size_t least_evidence = 5;
  const Counts along = block.varying_axes();
  const Lines lines(block, along);
  const auto strands = strands_of(block, lines);
  if (!strands) return false;
  bool are_mirrored = true;
  bool are_waves = true;
  std::pair<double, size_t> fastest;
  for (const Strand& strand : *strands) {
    const std::vector<double>& line = strand.values;
    if (line.size() < least_evidence) return false;
    // A periodic window lacks its last element.
    are_mirrored &= is_mirrored(line, block.precision) ||
                    is_mirrored(std::span(line).subspan(1), block.precision);
    const auto frequency = recurrence_frequency(line, block.precision);
    are_waves &= frequency.has_value();
    fastest = std::max(fastest, {frequency.value_or(0), line.size()});
  }
  const Interval frequency = Interval{.low = fastest.first, .high = fastest.first}.loosened(1e-3);
  return are_mirrored || (are_waves && divides_axis(frequency, fastest.second));
}

}  // namespace shaper::resize::tables
