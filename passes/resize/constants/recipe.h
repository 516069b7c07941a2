#pragma once

#include "passes/resize/constants/formulas/formulas.h"

namespace shaper::resize::tables {

/// How to make a table at any size: by one formula, or of pieces that lie end to end.
struct Recipe {
  /// Its axes are the table's, with products taken apart as far as the formula needs. For one
  /// formula it keeps the old elements.
  Block block;
  Fit fit;
  size_t joined_axis = 0;
  std::vector<Recipe> pieces;

  /// The recipes that have a formula.
  [[nodiscard]] std::vector<const Recipe*> leaves() const;
  /// All sizes must be numbers. Old elements stay where the formula does not move them.
  [[nodiscard]] std::vector<double> evaluate(const Dims& sizes) const;
};

/// Whether a fill of `1/n` is taken for the weights of a mean.
enum class Averaging : uint8_t { possible, impossible };

/// Nothing if no formula reproduces the table. Throws a Doubt where it must not be cut either.
std::optional<Recipe> find_recipe(Block block, Averaging averaging);

}  // namespace shaper::resize::tables
