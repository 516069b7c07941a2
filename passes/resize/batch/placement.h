#pragma once

#include "passes/resize/batch/places.h"

namespace shaper::resize {

/// Where an operator can take the batch: inside a free factor, behind `outer` of its elements.
struct Placement {
  axes::FactorId factor;
  Dim outer = 1;
  int cost = 0;  ///< Of the operators that bring the operands in line; 0 if there are none.

  /// Nothing for a tensor that lacks the factor.
  [[nodiscard]] std::optional<Place> place_in(const axes::AxisMap& map,
                                              const axes::Axes& axes) const;
};

inline constexpr int reshape_cost = 1;
inline constexpr int copy_cost = 10;

/// The cheapest one that keeps the samples apart, if there is any.
std::optional<Placement> find_placement(Operator op, const axes::AxisMap& map,
                                        const Places& places);

/// Brings the operands in line with it, and gives the results their places.
void apply_placement(Operator op, const axes::AxisMap& map, const Placement& placement,
                     Places& places);

}  // namespace shaper::resize
