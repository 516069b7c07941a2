#include <ranges>

#include "passes/resize/constants/formulas/formulas.h"

namespace shaper::resize::tables {
namespace {

/// Farther than any diagonal, and exact in INT32 and FLOAT32.
constexpr double no_edge = 0x1p30;

/// A function of the distance `d` from a main diagonal. From `first` to `last` it is
/// `centre + below*max(-d, 0) + above*max(d, 0)`.
struct Band {
  double first = -no_edge;
  double last = no_edge;
  double centre = 0;
  double below = 0;
  double above = 0;
  double outside = 0;

  [[nodiscard]] bool has_edge() const { return first != -no_edge || last != no_edge; }
  [[nodiscard]] bool has_slope() const { return below != 0 || above != 0; }
  /// Whether something in it shows that the main diagonal was rightly chosen.
  [[nodiscard]] bool marks_diagonal() const {
    if (has_slope() && (centre == 0 || below != -above)) return true;
    return has_edge() && (first == 0 || first == 1 || last == 0 || last == -1 || first == -last);
  }
};

/// The element of each diagonal of a matrix, from the bottom left, if each has only one.
std::optional<std::vector<double>> diagonals_of(const std::vector<double>& matrix, size_t columns) {
  for (size_t at = columns; at < matrix.size(); ++at) {
    if (at % columns != 0 && !is_same(matrix[at], matrix[at - columns - 1])) return std::nullopt;
  }
  std::vector<double> diagonals;
  for (size_t row = matrix.size() / columns - 1; row > 0; --row)
    diagonals.push_back(matrix[row * columns]);
  std::ranges::copy(std::span(matrix).first(columns), std::back_inserter(diagonals));
  return diagonals;
}

/// The slope of elements that lead away from the main diagonal. Two prove none.
std::optional<double> slope_of(const std::vector<double>& side, Precision precision) {
  const double slope = (side.back() - side[0]) / static_cast<double>(side.size() - 1);
  const double tolerance = precision.at(std::max(std::abs(side[0]), std::abs(side.back())));
  if (side.size() == 1) return 0;
  if (!std::isfinite(slope) || (side.size() == 2 && slope != 0)) return std::nullopt;
  for (size_t i = 0; i < side.size(); ++i) {
    if (!(std::abs(side[0] + slope * static_cast<double>(i) - side[i]) <= tolerance))
      return std::nullopt;
  }
  return slope;
}

std::optional<Band> fit_inside(const std::vector<double>& diagonals, ptrdiff_t main,
                               std::optional<double> outside, Precision precision) {
  const auto is_inside = [&](double value) { return !outside || !is_same(value, *outside); };
  const auto begin = std::ranges::find_if(diagonals, is_inside);
  const auto end = std::ranges::find_if(std::views::reverse(diagonals), is_inside).base();
  if (begin >= end) return std::nullopt;
  const auto centre = diagonals.begin() + main;
  Band band{.centre = *begin, .outside = outside.value_or(0)};
  if (begin != diagonals.begin()) band.first = static_cast<double>(begin - centre);
  if (end != diagonals.end()) band.last = static_cast<double>(end - 1 - centre);
  if (std::all_of(begin, end, [&](double value) { return is_same(value, *begin); })) return band;

  // Beside a slope, only a value that masks is more than a corner that does not fit.
  constexpr double least_masking = 1e4;
  const bool masks = band.outside == 0 || std::abs(band.outside) >= least_masking;
  if (!masks || centre < begin || centre >= end) return std::nullopt;
  const auto below = slope_of(
      {std::make_reverse_iterator(centre + 1), std::make_reverse_iterator(begin)}, precision);
  const auto above = slope_of({centre, end}, precision);
  if (!below || !above) return std::nullopt;
  band.centre = *centre;
  band.below = *below;
  band.above = *above;
  return band;
}

std::optional<std::vector<Band>> fit_bands(const std::vector<std::vector<double>>& planes,
                                           size_t main, Precision precision) {
  std::vector<Band> bands;
  for (const std::vector<double>& diagonals : planes) {
    const auto fit = [&](std::optional<double> outside) {
      return fit_inside(diagonals, static_cast<ptrdiff_t>(main), outside, precision);
    };
    auto band = fit(std::nullopt);
    if (!band) band = fit(diagonals.back());
    if (!band) band = fit(diagonals.front());
    if (!band) return std::nullopt;
    bands.push_back(*band);
  }
  return bands;
}

Fit band_formula(const Lines& lines, const std::vector<Band>& bands, const Expression& distance) {
  const auto each = [&](double Band::* member) { return coefficients(lines, bands, member); };
  const Expression zero = Expression::number(0);
  Expression value = each(&Band::centre) + each(&Band::below) * maximum(zero - distance, zero) +
                     each(&Band::above) * maximum(distance, zero);
  const auto keep_where_at_least = [&](const Expression& a, const Expression& b) {
    value = at_least_else(a, b, value, each(&Band::outside));
  };
  if (!each(&Band::first).is(-no_edge)) keep_where_at_least(distance, each(&Band::first));
  if (!each(&Band::last).is(no_edge)) keep_where_at_least(each(&Band::last), distance);
  return {.pattern = std::ranges::any_of(bands, &Band::has_slope) ? Pattern::relative_positions
                                                                  : Pattern::mask,
          .expression = value};
}

/// As in the matrix `I - 1/n`, which takes the mean away.
void require_values_free_of_size(const std::vector<double>& diagonals, const Axis& axis,
                                 Precision precision) {
  if (!axis.changes || precision.is_exact()) return;
  const auto is_share = [&](double value) {
    return value != 0 && precision.matches(std::abs(value), 1 / static_cast<double>(axis.old));
  };
  if (std::ranges::count_if(diagonals, is_share) > 2)
    fail<TiedToSize>("holds 1/{}, which may come from its size", axis.old);
}

Fits fit_band_along(const Block& block, size_t row_axis, size_t column_axis) {
  const Axis& rows = block.axes[row_axis];
  const Axis& columns = block.axes[column_axis];
  const Lines lines(block, {row_axis, column_axis});
  std::vector<std::vector<double>> planes;
  for (size_t line = 0; line < lines.size(); ++line) {
    auto diagonals = diagonals_of(lines[line], columns.old);
    if (!diagonals) return {};
    planes.push_back(std::move(*diagonals));
  }
  const auto from_top = fit_bands(planes, rows.old - 1, block.precision);
  const auto from_bottom = fit_bands(planes, columns.old - 1, block.precision);
  if (!from_top && !from_bottom) return {};
  for (const std::vector<double>& diagonals : planes) {
    require_values_free_of_size(diagonals, rows, block.precision);
    require_values_free_of_size(diagonals, columns, block.precision);
  }

  const Expression distance = Expression::index(column_axis) - Expression::index(row_axis);
  if (rows.size == columns.size) return {band_formula(lines, *from_top, distance)};
  const auto any = [](const std::optional<std::vector<Band>>& bands, auto test) {
    return bands && std::ranges::any_of(*bands, test);
  };
  const bool is_top = any(from_top, &Band::marks_diagonal);
  const bool is_bottom = any(from_bottom, &Band::marks_diagonal);
  if (!is_top && !is_bottom && !any(from_top, &Band::has_edge) &&
      !any(from_bottom, &Band::has_edge))
    return {};
  Fits fits;
  const auto add = [&](Fit fit, const char* name, const char* corner) {
    fit.name = name;
    fit.meaning = fmt::format("its diagonal keeps to the {}", corner);
    fit.proof = is_top || is_bottom ? Proof::whole : Proof::none;
    fits.push_back(std::move(fit));
  };
  const Expression excess = Expression::size(column_axis) - Expression::size(row_axis);
  if (from_top && (is_top || !is_bottom))
    add(band_formula(lines, *from_top, distance), "top", "top left");
  if (from_bottom && (is_bottom || !is_top))
    add(band_formula(lines, *from_bottom, distance - excess), "bottom", "bottom right");
  return fits;
}

}  // namespace

Fits fit_band(const Block& block) {
  const Counts varying = block.varying_axes();
  if (varying.size() == 2) return fit_band_along(block, varying[0], varying[1]);
  if (varying.size() != 1) return {};
  for (size_t other = 0; other < block.counts.size(); ++other) {
    if (other == varying[0] || block.counts[other] == 1) continue;
    Fits fits = fit_band_along(block, std::min(other, varying[0]), std::max(other, varying[0]));
    if (!fits.empty()) return fits;
  }
  return {};
}

}  // namespace shaper::resize::tables
