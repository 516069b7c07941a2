// Tables that follow no closed formula, and whose old elements are read again at other places.

#include <numeric>

#include "passes/resize/constants/formulas/formulas.h"
#include "passes/resize/constants/sampling.h"

namespace shaper::resize::tables {
namespace {

using Places = std::vector<std::pair<size_t, Expression>>;

/// The lengths of the runs of equal slices along an axis.
Counts runs_along(const Block& block, size_t axis) {
  Counts runs{1};
  for (size_t at = 1; at < block.counts[axis]; ++at) {
    if (block.section(axis, at - 1, 2).repeats_along(axis)) {
      ++runs.back();
    } else {
      runs.push_back(1);
    }
  }
  return runs;
}

/// Whether the elements of a line have stopped changing by its end. A last bucket of distances
/// shows that only by being much longer than the one before.
bool levels_off(std::vector<double> line) {
  const size_t count = line.size();
  const Counts runs = runs_along({.counts = {count}, .values = std::move(line)}, 0);
  const size_t before = runs.size() > 1 ? runs[runs.size() - 2] : 0;
  return runs.back() > (before > 1 ? 2 * before : 1);
}

/// Learned values are rough, and those of a formula bend slowly.
bool is_smooth_line(std::span<const double> x) {
  double steepest = 0;
  double roughest = 0;
  for (size_t i = 3; i < x.size(); ++i) {
    steepest = std::max(steepest, std::abs(x[i] - x[i - 1]));
    roughest = std::max(roughest, std::abs(x[i] - 3 * x[i - 1] + 3 * x[i - 2] - x[i - 3]));
  }
  constexpr size_t least_evidence = 6;
  return x.size() >= least_evidence && 2 * roughest < steepest;
}

/// Whether each plane is a function of the row plus one of the column.
bool is_rows_plus_columns(const Block& block, const Counts& axes) {
  const Lines planes(block, axes);
  const size_t width = block.counts[axes[1]];
  const double tolerance = 4 * block.precision.along(block.values);
  for (size_t plane = 0; plane < planes.size(); ++plane) {
    const std::vector<double> x = planes[plane];
    for (size_t at = 0; at < x.size(); ++at) {
      if (std::abs(x[at] - x[at % width] - x[at - at % width] + x[0]) > tolerance) return false;
    }
  }
  return true;
}

/// As masks and labels are, and learned values are not.
bool holds_whole_numbers(const Block& block) {
  return std::ranges::all_of(block.values, [](double value) { return value == std::round(value); });
}

/// Slices that differ in a few elements are one thing with a mask. Learned ones differ in all.
bool differ_in_part(const Block& block, size_t axis) {
  const Block first = block.section(axis, 0, 1);
  const Block second = block.section(axis, 1, 1);
  size_t equal = 0;
  for (size_t i = 0; i < first.values.size(); ++i)
    equal += is_same(first.values[i], second.values[i]) ? 1U : 0U;
  return holds_whole_numbers(block) || 4 * equal >= first.values.size();
}

enum class Stretched : uint8_t { longest, last, first };

/// The formula in which one run of each axis takes the change.
std::optional<Fit> stretch_runs(const Block& block, const Lookup& lookup, Stretched which) {
  Fit fit{.pattern = Pattern::borders};
  Places places;
  for (const size_t axis : block.varying_axes()) {
    const Counts runs = runs_along(block, axis);
    const size_t count = block.counts[axis];
    auto run = std::ranges::max_element(runs);
    if (*run == 1 && count == 3) ++run;
    if (*run == 1 ? count > 3 || !differ_in_part(block, axis) : 3 * *run < count)
      return std::nullopt;
    if (which != Stretched::longest) run = which == Stretched::last ? runs.end() - 1 : runs.begin();
    const size_t head = std::accumulate(runs.begin(), run, size_t{0});
    const size_t tail = count - head - *run;
    if (*run < 3 || head > 1 || tail > 1) fit.proof = Proof::none;
    const Expression index = Expression::index(axis);
    const Expression from_end = index - Expression::size(axis) + static_cast<double>(count);
    places.emplace_back(
        axis,
        at_least_else(from_end, Expression::number(static_cast<double>(count - tail)), from_end,
                      minimum(index, Expression::number(static_cast<double>(head)))));
    fit.limits.push_back({.axis = axis, .least = head + tail + 1});
  }
  fit.expression = lookup(places);
  return fit;
}

/// For one value in the first half of an axis, and another in the second.
Fits as_halves(const Block& block, const Lookup& lookup) {
  const Counts varying = block.varying_axes();
  const size_t axis = varying[0];
  const size_t count = block.counts[axis];
  if (varying.size() > 1 || count < 4 ||
      runs_along(block, axis) != Counts{count / 2, count - count / 2})
    return {};
  const Expression place =
      at_least_else(Expression::index(axis), floored(Expression::size(axis) * 0.5),
                    Expression::number(static_cast<double>(count - 1)), Expression::number(0));
  return {{.pattern = Pattern::borders,
           .expression = lookup({{axis, place}}),
           .name = "halves",
           .meaning = "each of its values fills half of the axis",
           .proof = Proof::none}};
}

Expression interpolated(const Block& block, const Lookup& lookup, const Sampling& sampling,
                        std::span<const size_t> axes, Places places = {}) {
  if (axes.empty()) return lookup(places);
  const size_t axis = axes[0];
  const Expression from = Expression::number(static_cast<double>(block.counts[axis]));
  const Expression step = sampling_step(sampling, from, Expression::size(axis));
  Expression sum = Expression::number(0);
  Expression total = sum;
  places.emplace_back(axis, Expression{});
  for (Tap& tap : taps_of(sampling, axis, from, step)) {
    places.back().second = std::move(tap.index);
    total = std::move(total) + tap.weight;
    sum = std::move(sum) +
          interpolated(block, lookup, sampling, axes.subspan(1), places) * std::move(tap.weight);
  }
  if (sampling.kernel != Sampling::Kernel::smooth_cubic) return sum;
  return std::move(sum) / std::move(total);
}

bool has_flat_line(const Block& block, size_t axis) {
  const Lines lines(block, {axis});
  size_t flat = 0;
  for (size_t line = 0; line < lines.size(); ++line) flat += is_uniform(lines[line]) ? 1U : 0U;
  // A few may be flat by their rounding.
  return 4 * flat >= lines.size();
}

}  // namespace

Fits fit_centred(const Block& block) {
  const Counts varying = block.varying_axes();
  if (varying.size() != 1 || !block.axes[varying[0]].is_centred) return {};
  const size_t axis = varying[0];
  const size_t count = block.counts[axis];
  const size_t middle = count / 2;
  const Expression distance = Expression::index(axis) - floored(Expression::size(axis) * 0.5);
  Block half = block.section(axis, middle, count - middle);
  half.axes[axis].old = count - middle;
  for (const auto fit_half : {fit_range, fit_sinusoid}) {
    for (Fit& fit : fit_half(half)) {
      if (fit.expression.contains(Expression::Kind::size)) continue;
      fit.expression = fit.expression.with_index(axis, distance);
      constexpr double rounding = 1e-4;
      if (reproduces(fit.expression, block, 4 * block.precision.along(block.values) + rounding))
        return {fit};
    }
  }
  return {{.pattern = Pattern::distances,
           .expression = Lookup(block)({{axis, distance + static_cast<double>(middle)}}),
           .limits = {{.axis = axis, .most = count}}}};
}

Fits fit_distances(const Block& block) {
  const Counts varying = block.varying_axes();
  const size_t pairs = varying.size() / 2;
  if (pairs == 0 || varying.size() % 2 == 1) return {};
  Fit fit{.pattern = Pattern::distances,
          .name = "distances",
          .meaning = "each distance keeps its value, and longer ones get that of the longest",
          .proof = pairs == 1 ? Proof::if_smaller : Proof::none};
  Places places;
  for (size_t pair = 0; pair < pairs; ++pair) {
    const size_t rows = varying[pair];
    const size_t columns = varying[pair + pairs];
    const size_t count = block.counts[rows];
    if (block.axes[rows].size != block.axes[columns].size || count < 3) return {};
    const Expression longest = Expression::number(static_cast<double>(count - 1));
    const Expression distance = Expression::index(columns) - Expression::index(rows);
    places.emplace_back(rows, clamped(distance * -1, 0, longest));
    places.emplace_back(columns, clamped(distance, 0, longest));
    const std::vector<double> ahead = Lines(block, {columns})[0];
    const std::vector<double> behind = Lines(block, {rows})[0];
    // A smooth function of the distance may be one of the size too.
    if (is_smooth_line(ahead) || is_smooth_line(behind)) fit.proof = Proof::none;
    // Distances that wrap around depend on the size.
    if (!levels_off(ahead) && std::equal(ahead.begin() + 1, ahead.end(), behind.rbegin()))
      return {};
    if (pairs > 1 || !levels_off(ahead) || !levels_off(behind))
      fit.limits.push_back({.axis = rows, .most = count});
  }
  fit.expression = Lookup(block)(places);
  return reproduces(fit.expression, block) ? Fits{fit} : Fits{};
}

Fits fit_blocks(const Block& block) {
  Block coarse = block;
  Places places;
  for (const size_t axis : block.varying_axes()) {
    const Counts runs = runs_along(block, axis);
    if (runs.size() < 3 || runs[0] == 1 || runs.back() > runs[0] ||
        std::count(runs.begin(), runs.end() - 1, runs[0]) + 1 != std::ssize(runs))
      return {};
    const auto run = static_cast<double>(runs[0]);
    const Expression firsts = Lookup(coarse)({{axis, Expression::index(axis) * run}});
    coarse.counts[axis] = coarse.axes[axis].old = runs.size();
    coarse.values = firsts.evaluate(coarse.counts);
    places.emplace_back(axis, floored(Expression::index(axis) / Expression::number(run)));
  }
  Fits fits = fit_band(coarse);
  if (fits.empty()) fits = fit_range(coarse);
  if (fits.empty() || fits[0].expression.contains(Expression::Kind::size)) return {};
  Fit fit{.pattern = fits[0].pattern,
          .expression = fits[0].expression,
          .name = "blocks",
          .meaning = "it goes on in blocks of the same size",
          .proof = Proof::none};
  for (const auto& [axis, place] : places) fit.expression = fit.expression.with_index(axis, place);
  return {fit};
}

bool is_smooth(const Block& block) {
  return std::ranges::all_of(block.varying_axes(), [&](size_t axis) {
    const Lines lines(block, {axis});
    for (size_t line = 0; line < lines.size(); ++line) {
      if (!is_uniform(lines[line]) && !is_smooth_line(lines[line])) return false;
    }
    return true;
  });
}

Fits fit_borders(const Block& block) {
  constexpr std::array<std::tuple<Stretched, const char*, const char*>, 3> ways{
      {{Stretched::longest, "borders", "its borders stay, and what lies between them repeats"},
       {Stretched::last, "start", "its start stays, and its last values repeat"},
       {Stretched::first, "end", "its end stays, and its first values repeat"}}};
  const Lookup lookup(block);
  Fits fits = as_halves(block, lookup);
  for (const auto& [which, name, meaning] : ways) {
    auto fit = stretch_runs(block, lookup, which);
    if (!fit) break;
    if (std::ranges::count(fits, fit->expression, &Fit::expression) > 0) continue;
    fit->name = name;
    fit->meaning = meaning;
    if (fits.emplace_back(std::move(*fit)).proof == Proof::whole) break;
  }
  return fits;
}

Fits fit_grid(const Block& block, bool is_flattened) {
  const Counts varying = block.varying_axes();
  const auto long_axes =
      std::ranges::count_if(block.counts, [](size_t count) { return count > 1; });
  const bool is_grid = varying.size() == 2
                           ? block.axes[varying[0]].input_axis != block.axes[varying[1]].input_axis
                           : varying.size() == 1 && (is_flattened || long_axes == 3);
  // Values for the rows and for the columns alone are made, or cut, each on their own.
  if (!is_grid || (varying.size() == 2 && is_rows_plus_columns(block, varying)) ||
      holds_whole_numbers(block) ||
      std::ranges::any_of(varying, [&](size_t axis) { return has_flat_line(block, axis); }))
    return {};
  const Lookup lookup(block);
  Fits fits;
  for (const Sampling& sampling : samplings) {
    if (sampling.kernel == Sampling::Kernel::nearest) continue;
    Fit& fit =
        fits.emplace_back(Fit{.pattern = Pattern::grid,
                              .expression = interpolated(block, lookup, sampling, varying),
                              .name = std::string(sampling.name),
                              .meaning = fmt::format("it is resampled: {}", sampling.meaning),
                              .proof = Proof::none});
    for (const size_t axis : sampling.kernel == Sampling::Kernel::smooth_cubic ? varying : Counts{})
      fit.limits.push_back(
          {.axis = axis, .least = (block.counts[axis] + 1) / most_smooth_shrinking});
  }
  return fits;
}

}  // namespace shaper::resize::tables
