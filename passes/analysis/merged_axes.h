#pragma once

#include <map>
#include <string>
#include <vector>

#include "passes/analysis/axes/axis_map.h"
#include "passes/analysis/old_shapes.h"

namespace shaper {

/// Follows the rows of a grid through the axes that it is flattened into, to find where other input
/// sizes scramble it. [4,8] and [8,4] both flatten to [32], but only one of them is split into rows
/// of 8 again, or meets the weights that were trained for it.
class MergedAxes {
 public:
  /// The distance between two rows.
  struct Stride {
    Dim old;
    Dim now;
  };
  using Strides = std::vector<Stride>;

  explicit MergedAxes(const OldShapes& shapes) : shapes_(shapes) {}

  /// Takes in one graph's operators, producers first. Says how this one scrambles its input, if so.
  std::string follow(Operator op);
  /// Within all axes of a tensor, the old strides that are others now.
  [[nodiscard]] std::vector<int64_t> changed_strides(Tensor tensor) const;

 private:
  std::string regroup(Operator op, const DimsChange& from, const DimsChange& to);
  std::string follow_dense_layer(Operator op);
  std::string follow_axis_map(Operator op);
  [[nodiscard]] std::map<axes::FactorId, Strides> strides_by_factor(Operator op,
                                                                    const axes::AxisMap& map) const;

  const OldShapes& shapes_;
  /// For each axis of a tensor, the strides of the axes that were merged into it.
  std::map<ValueId, std::map<size_t, Strides>> inner_;
};

}  // namespace shaper
