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

std::optional<Fit> fit_formula(const Block& block, Averaging averaging) {
  if (block.varying_axes().empty()) {
    if (auto mean = averaging == Averaging::possible ? fit_mean(block) : std::nullopt) return mean;
    return Fit{.pattern = Pattern::fill,
               .expression = Expression::numbers(block.counts, block.values)};
  }
  for (const auto fit : {fit_band, fit_range, fit_sinusoid}) {
    if (auto found = fit(block)) return found;
  }
  return std::nullopt;
}

std::optional<Recipe> search_recipe(Block block, Averaging averaging);

std::optional<Recipe> recipe_of_factors(Block block, size_t axis, Averaging averaging) {
  const Axes parts = block.axes[axis].parts;
  const Counts counts = old_counts(parts);
  const auto at = static_cast<ptrdiff_t>(axis);
  block.axes.insert(block.axes.erase(block.axes.begin() + at), parts.begin(), parts.end());
  block.counts.insert(block.counts.erase(block.counts.begin() + at), counts.begin(), counts.end());
  return search_recipe(std::move(block), averaging);
}

std::optional<Recipe> recipe_of_pieces(const Block& block, size_t axis, Averaging averaging) {
  Recipe recipe{.block = {.axes = block.axes}, .joined_axis = axis};
  size_t begin = 0;
  for (const Axis& part : block.axes[axis].parts) {
    Block piece = block.section(axis, begin, part.old);
    piece.axes[axis] = part;
    auto found = search_recipe(std::move(piece), averaging);
    if (!found) return std::nullopt;
    recipe.pieces.push_back(std::move(*found));
    begin += part.old;
  }
  return recipe;
}

/// An axis is tried whole before it is taken apart, since positions may count through all parts.
std::optional<Recipe> search_recipe(Block block, Averaging averaging) {
  drop_unit_axes(block);
  drop_repeats(block);
  if (auto fit = fit_formula(block, averaging))
    return Recipe{.block = std::move(block), .fit = std::move(*fit)};
  for (const size_t axis : block.varying_axes()) {
    const Length::Kind kind = block.axes[axis].kind;
    if (kind == Length::Kind::product) return recipe_of_factors(std::move(block), axis, averaging);
    if (kind == Length::Kind::sum) return recipe_of_pieces(block, axis, averaging);
  }
  if (is_tied_to_size(block))
    fail<Doubt>("is a window or a sinusoid whose shape is tied to the old size");
  return std::nullopt;
}

Counts new_counts(const Axes& axes, const Dims& sizes) {
  Counts counts;
  for (const Dim size : new_dims(axes, sizes)) counts.push_back(static_cast<size_t>(size.offset()));
  return counts;
}

/// Old and new elements are rounded differently, so they mix only where no two must be equal.
bool keeps_old_elements(const Recipe& recipe, const Counts& counts) {
  if (recipe.fit.expression.contains(Expression::Kind::size)) return false;
  const Counts varying = recipe.block.varying_axes();
  const auto grows = [&](size_t axis) { return counts[axis] > recipe.block.counts[axis]; };
  return std::ranges::none_of(varying, grows) ||
         (varying.size() == 1 && recipe.fit.pattern != Pattern::relative_positions);
}

std::vector<double> evaluate_formula(const Recipe& recipe, const Counts& counts) {
  const Block& old = recipe.block;
  const bool stays = keeps_old_elements(recipe, counts);
  const Counts varying = old.varying_axes();
  std::vector<double> values(count_of(counts));
  Counts index(counts.size());
  const auto is_stored = [&](size_t axis) { return index[axis] < old.counts[axis]; };
  for (double& value : values) {
    value = stays && std::ranges::all_of(varying, is_stored)
                ? old.values[broadcast_offset(index, old.counts)]
                : recipe.fit.expression.at(index, counts);
    advance(index, counts);
  }
  return values;
}

}  // namespace

std::vector<const Recipe*> Recipe::leaves() const {
  if (pieces.empty()) return {this};
  std::vector<const Recipe*> all;
  for (const Recipe& piece : pieces) std::ranges::copy(piece.leaves(), std::back_inserter(all));
  return all;
}

std::vector<double> Recipe::evaluate(const Dims& sizes) const {
  const Counts counts = new_counts(block.axes, sizes);
  if (pieces.empty()) return evaluate_formula(*this, counts);
  std::vector<std::vector<double>> parts;
  parts.reserve(pieces.size());
  for (const Recipe& piece : pieces) parts.push_back(piece.evaluate(sizes));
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

std::optional<Recipe> find_recipe(Block block, Averaging averaging) {
  if (std::ranges::any_of(block.axes, has_unit_part))
    fail<Doubt>("has one element along a part of an axis that changes, which shows no formula");
  return search_recipe(std::move(block), averaging);
}

}  // namespace shaper::resize::tables
