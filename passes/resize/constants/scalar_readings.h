#pragma once

#include "passes/resize/constants/expression.h"
#include "passes/resize/solver/graph_sizes.h"

namespace shaper::resize {

/// The new numbers of a constant.
struct ScalarReading {
  tables::Expression elements;
  std::optional<std::vector<double>> values;  ///< Nothing at dynamic sizes.
  std::string outcome;                        ///< For a message.
  bool is_mean = false;                       ///< It makes up for the number of terms of a sum.
};

/// For a message.
std::string text_of(std::span<const double> numbers);

/// Finds out whether numbers are made of the sizes that change, once those are solved.
class ScalarReader {
 public:
  ScalarReader(GraphSizes& sizes, const GivenList& given);

  /// For the numbers of an operand, or without a slot, for an option that scales the input. Nothing
  /// if they stay. A single number may be spread along an axis of coordinates first.
  std::optional<ScalarReading> read(Operator op, std::optional<size_t> slot, tables::Block& block);

 private:
  class Study;

  /// The sizes anywhere in the model of which some function gives this number.
  [[nodiscard]] LengthList sizes_giving(double number, tables::Precision precision) const;

  GraphSizes& sizes_;
  const GivenList& given_;
  /// By the value of each function at the old size.
  std::multimap<double, const Length*> by_value_;
};

}  // namespace shaper::resize
