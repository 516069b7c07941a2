#include "passes/resize/constants/recipe.h"

namespace shaper::resize::tables {
namespace {

bool has_unit_part(const Axis& axis) {
  return std::ranges::any_of(axis.parts, [](const Axis& part) {
    return (part.changes && part.old == 1) || has_unit_part(part);
  });
}

/// Kernels take few axes, so those that do nothing go.
void drop_unit_axes(Block& block) {
  for (size_t axis = block.axes.size(); axis-- > 0 && block.axes.size() > 1;) {
    if (block.axes[axis].changes || block.axes[axis].old != 1) continue;
    block.axes.erase(block.axes.begin() + static_cast<ptrdiff_t>(axis));
    block.counts.erase(block.counts.begin() + static_cast<ptrdiff_t>(axis));
  }
}

void drop_repeats(Block& block) {
  for (size_t axis = 0; axis < block.axes.size(); ++axis) {
    if (block.axes[axis].changes && block.counts[axis] > 1 && block.repeats_along(axis))
      block = block.section(axis, 0, 1);
  }
}

/// How a block was reached from the whole table.
struct Descent {
  bool is_piece = false;
  bool is_flattened = false;
};

Fits first_fits(const Block& block, std::initializer_list<Fits (*)(const Block&)> families) {
  for (const auto family : families) {
    if (Fits fits = family(block); !fits.empty()) return fits;
  }
  return {};
}

/// Of two windows, the second is more often the masked last one than number 1.
bool has_two_blocks(const Block& block) {
  return std::ranges::any_of(block.varying_axes(), [&](size_t axis) {
    return block.counts[axis] == 2 && block.axes[axis].counts_blocks;
  });
}

std::optional<Recipe> search_recipe(Block block, Descent descent);

std::optional<Recipe> recipe_of_factors(Block block, size_t axis, Descent descent) {
  Axes parts = block.axes[axis].parts;
  for (size_t i = 0; i + 1 < parts.size(); ++i)
    parts[i].counts_blocks = !parts[i + 1].input_axis && !parts[i + 1].changes;
  const Counts counts = block.counts[axis] == 1 ? Counts(parts.size(), 1) : old_counts(parts);
  const auto at = static_cast<ptrdiff_t>(axis);
  block.axes.insert(block.axes.erase(block.axes.begin() + at), parts.begin(), parts.end());
  block.counts.insert(block.counts.erase(block.counts.begin() + at), counts.begin(), counts.end());
  descent.is_flattened = true;
  return search_recipe(std::move(block), descent);
}

std::optional<Recipe> recipe_of_pieces(const Block& block, size_t axis, Descent descent) {
  Recipe recipe{.block = {.axes = block.axes}, .joined_axis = axis};
  descent.is_piece = true;
  size_t begin = 0;
  for (const Axis& part : block.axes[axis].parts) {
    Block piece = block.section(axis, begin, part.old);
    piece.axes[axis] = part;
    auto found = search_recipe(std::move(piece), descent);
    if (!found) return std::nullopt;
    recipe.pieces.push_back(std::move(*found));
    begin += part.old;
  }
  return recipe;
}

/// The numbers of a whole table that repeats are accounted for as scalars are.
std::optional<Recipe> recipe_of_fill(Block block, Descent descent) {
  const auto product = std::ranges::find_if(block.axes, [](const Axis& axis) {
    return axis.changes && axis.kind == Length::Kind::product;
  });
  if (descent.is_piece && product != block.axes.end()) {
    const auto axis = static_cast<size_t>(product - block.axes.begin());
    return recipe_of_factors(std::move(block), axis, descent);
  }
  Fits fits = descent.is_piece ? fit_piece_fill(block) : Fits{as_fill(block)};
  return Recipe{.block = std::move(block), .fits = std::move(fits)};
}

/// An axis is tried whole before it is taken apart, since positions may count through all parts.
std::optional<Recipe> search_recipe(Block block, Descent descent) {
  drop_unit_axes(block);
  drop_repeats(block);
  if (block.varying_axes().empty()) return recipe_of_fill(std::move(block), descent);
  Fits fits = first_fits(block, {fit_centred, fit_band, fit_range, fit_reciprocal, fit_sinusoid});
  for (const size_t axis : fits.empty() ? block.varying_axes() : Counts{}) {
    const Length::Kind kind = block.axes[axis].kind;
    if (kind == Length::Kind::product) return recipe_of_factors(std::move(block), axis, descent);
    if (kind == Length::Kind::sum) return recipe_of_pieces(block, axis, descent);
  }
  if (fits.empty()) {
    fits = first_fits(block, {fit_distances, fit_blocks, fit_borders});
  } else if (has_two_blocks(block)) {
    const Fits borders = fit_borders(block);
    fits.insert(fits.begin(), borders.begin(), borders.end());
  }
  if (fits.empty() && is_tied_to_size(block))
    fail<TiedToSize>("is a window or a sinusoid whose shape is tied to the old size");
  if (fits.empty() && is_smooth(block))
    fail<TiedToSize>("follows an unknown formula, which may hold the old size");
  if (fits.empty()) fits = fit_grid(block, descent.is_flattened);
  if (fits.empty()) return std::nullopt;
  return Recipe{.block = std::move(block), .fits = std::move(fits)};
}

Counts new_counts(const Axes& axes, const Dims& sizes) {
  Counts counts;
  for (const Dim size : new_dims(axes, sizes)) counts.push_back(static_cast<size_t>(size.offset()));
  return counts;
}

/// Old and new elements are rounded differently, so they mix only where no two must be equal.
bool keeps_old_elements(const Block& old, const Fit& fit, const Counts& counts) {
  const Counts varying = old.varying_axes();
  if (varying.empty() || fit.expression.contains(Expression::Kind::size)) return false;
  const auto grows = [&](size_t axis) { return counts[axis] > old.counts[axis]; };
  return std::ranges::none_of(varying, grows) ||
         (varying.size() == 1 && fit.pattern != Pattern::relative_positions);
}

std::vector<double> evaluate_formula(const Block& old, const Fit& fit, const Counts& counts) {
  std::vector<double> values = fit.expression.evaluate(counts);
  if (!keeps_old_elements(old, fit, counts)) return values;
  Counts common = counts;
  for (const size_t axis : old.varying_axes())
    common[axis] = std::min(counts[axis], old.counts[axis]);
  Counts index(counts.size());
  for (bool more = !values.empty(); more; more = advance(index, common))
    values[broadcast_offset(index, counts)] = old.values[broadcast_offset(index, old.counts)];
  return values;
}

}  // namespace

std::vector<const Recipe*> Recipe::leaves() const {
  if (pieces.empty()) return {this};
  std::vector<const Recipe*> all;
  for (const Recipe& piece : pieces) std::ranges::copy(piece.leaves(), std::back_inserter(all));
  return all;
}

const Fit& Recipe::fit(std::string_view reading) const {
  const auto named = std::ranges::find(fits, reading, &Fit::name);
  return named == fits.end() ? fits[0] : *named;
}

std::vector<double> Recipe::evaluate(std::string_view reading, const Dims& sizes) const {
  const Counts counts = new_counts(block.axes, sizes);
  if (pieces.empty()) return evaluate_formula(block, fit(reading), counts);
  std::vector<std::vector<double>> parts;
  parts.reserve(pieces.size());
  for (const Recipe& piece : pieces) parts.push_back(piece.evaluate(reading, sizes));
  const size_t rows = count_of(std::span(counts).first(joined_axis));
  std::vector<double> values;
  for (size_t row = 0; row < rows; ++row) {
    for (const std::vector<double>& piece : parts) {
      const size_t run = piece.size() / rows;
      std::ranges::copy(std::span(piece).subspan(row * run, run), std::back_inserter(values));
    }
  }
  return values;
}

std::optional<Recipe> find_recipe(Block block) {
  if (std::ranges::any_of(block.axes, has_unit_part))
    fail<TiedToSize>(
        "has one element along a part of an axis that changes, which shows no formula");
  return search_recipe(std::move(block), {});
}

}  // namespace shaper::resize::tables
