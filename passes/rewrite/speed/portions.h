#pragma once

// The part of a tensor that a slice keeps, and what an operator needs to compute just that.

#include "passes/edit/patch.h"

namespace shaper::rewrite {

/// Of a tensor that is seen as `[before, size, rest]`, `count` places of the middle axis. It says
/// the same of any RESHAPE of the tensor, such as one that merges the batch with the tokens.
struct Portion {
  Dim before;
  Dim size;
  Dim start;
  Dim count;

  friend bool operator==(const Portion&, const Portion&) = default;

  [[nodiscard]] double share() const;
  /// The least that holds both, if there is one.
  [[nodiscard]] std::optional<Portion> joined_with(const Portion& other) const;
  /// The shape of a tensor with only this portion. Nothing if the portion spans several axes.
  [[nodiscard]] std::optional<Dims> shape_within(const Dims& dims) const;
};

/// For each operand the portion that is read, or nothing for one that is read whole.
using Portions = std::vector<std::optional<Portion>>;

/// Nothing unless the operator can compute this portion of its result from less than it reads now.
std::optional<Portions> portions_for(const Patch& patch, Operator op, const Portion& portion);
/// What a slice reads along each axis that it cuts, the smallest first.
std::vector<Portion> portions_cut_by(Operator slice);

/// This portion of `x`, which holds `held` of the tensor or else all of it.
Tensor take_portion(Patch& patch, Tensor x, const Portion& portion,
                    const std::optional<Portion>& held = {});
/// The result of `op` on operands that are portions, in the shape `dims`.
Tensor run_on_portions(Patch& patch, Operator op, const Tensors& operands, const Dims& dims);

}  // namespace shaper::rewrite
