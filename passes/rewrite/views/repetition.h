#pragma once

#include <optional>
#include <vector>

#include "passes/edit/patch.h"

namespace shaper::rewrite {

/// A tensor that only repeats the elements of a smaller one, the source.
///
/// BROADCAST_TO, TILE and the CONCATENATION of a tensor with itself repeat. Views, transposes and
/// functions of one element may follow them in any order. Each axis of the tensor is then a product
/// of factors, along some of which nothing changes.
class Repetition {
 public:
  struct Factor {
    Dim size;
    /// Sorts the source's factors, the outermost first, whatever their sizes are. Empty for a
    /// repeat.
    PerAxis<size_t> place;

    [[nodiscard]] bool repeats() const { return place.empty(); }
  };
  /// The outermost first. None has size 1.
  using Factors = std::vector<Factor>;

  static std::optional<Repetition> of(Tensor tensor);

  [[nodiscard]] Tensor source() const { return source_; }
  [[nodiscard]] const std::vector<Factors>& axes() const { return axes_; }

  /// Whether the source holds those of these factors that do not repeat in this order.
  static bool is_source_order(const Factors& factors);

  /// The tensor's elements, each once: by all its factors in this order, and in the shape `dims`.
  Tensor without_repeats(Patch& patch, const Factors& order, const Dims& dims) const;

 private:
  explicit Repetition(Tensor source);

  bool repeat(const Dims& from, const Dims& to);
  bool follow(Operator op);

  Tensor source_;
  std::vector<Factors> axes_;
  /// The functions of one element, in the order in which they run.
  std::vector<Operator> functions_;
};

}  // namespace shaper::rewrite
