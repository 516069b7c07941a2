#pragma once

#include "passes/resize/constants/formulas/formulas.h"

namespace shaper::resize::tables {

/// How to make a table at any size: by one formula, or of pieces that lie end to end.
struct Recipe {
  /// Its axes are the table's, with products taken apart as far as the formula needs. For one
  /// formula it keeps the old elements.
  Block block;
  Fits fits;
  size_t joined_axis = 0;
  std::vector<Recipe> pieces;

  /// The recipes that have formulas.
  [[nodiscard]] std::vector<const Recipe*> leaves() const;
  /// The one of this name, or else the likeliest.
  [[nodiscard]] const Fit& fit(std::string_view reading) const;
  /// All sizes must be numbers. Old elements stay where the formula does not move them.
  [[nodiscard]] std::vector<double> evaluate(std::string_view reading, const Dims& sizes) const;
};

/// Nothing if no formula reproduces the table. Throws TiedToSize where it must not be cut either.
std::optional<Recipe> find_recipe(Block block);

}  // namespace shaper::resize::tables
