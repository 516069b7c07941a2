#pragma once

// The simple functions of a size that a network's code uses as plain numbers.

#include <string>
#include <string_view>

#include "passes/resize/constants/expression.h"

namespace shaper::resize::tables {

/// `scale * (n - less)^power`.
struct SizeFunction {
  std::string_view name;
  double scale = 1;
  double less = 0;
  double power = 1;  ///< Plus or minus 1 or 1/2. 0 stands for the logarithm.

  [[nodiscard]] double at(double size) const {
    return scale * (power == 0 ? std::log(size - less) : std::pow(size - less, power));
  }
  [[nodiscard]] Expression of(const Expression& size) const;
};

/// The likeliest first.
std::span<const SizeFunction> size_functions();

/// A size that numbers may be made of.
struct KnownSize {
  double old = 0;
  Expression now;
  bool changes = false;
  std::string label;  ///< The name of the answer that it is meant.
  /// For an axis of an image: greater for the width than for the height.
  std::optional<size_t> order;
};

/// One way in which a block's numbers, 0 and 1 apart, are functions of sizes.
struct SizeMatch {
  std::string name;
  std::string meaning;
  Expression expression;
  const SizeFunction* function = nullptr;
};

/// The magnitudes in a block, other than 0 and 1. Empty if there are more than a few.
std::vector<double> telling_numbers(const Block& block);

/// Those that use a size which changes, by function and then in the order of `sizes`.
std::vector<SizeMatch> match_sizes(const Block& block, std::span<const KnownSize> sizes);

}  // namespace shaper::resize::tables
