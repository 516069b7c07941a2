#pragma once

// An operator that can do the same work on other shapes: with axes of size 1 added or dropped, and
// with neighbours that it treats alike merged or split. No element changes its offset.

#include <memory>
#include <vector>

#include "passes/edit/patch.h"
#include "passes/rewrite/shapes/regrouping.h"

namespace shaper::rewrite {

/// No operator is given a rank above this, unless it had one.
inline constexpr size_t common_rank = 4;

/// An operator's *ports* are its operands and then its results.
Tensor at_port(Operator op, size_t port);
/// Whether it has movable elements, and is no sparse or compressed constant.
bool takes_any_shape(Tensor tensor);

/// One way to run an operator.
struct Arrangement {
  std::vector<Dims> shapes;  ///< By port.
  Regrouping regrouping;
};

class FlexibleOperator {
 public:
  /// Null for an operator that needs the shapes that it has.
  static std::unique_ptr<FlexibleOperator> of(Operator op);

  FlexibleOperator() = default;
  FlexibleOperator(const FlexibleOperator&) = delete;
  FlexibleOperator& operator=(const FlexibleOperator&) = delete;
  FlexibleOperator(FlexibleOperator&&) = delete;
  FlexibleOperator& operator=(FlexibleOperator&&) = delete;
  virtual ~FlexibleOperator() = default;

  /// As it is in the graph.
  [[nodiscard]] virtual Arrangement original() const = 0;
  /// Some arrangements close to `now` in which `port` has the shape `wanted`.
  [[nodiscard]] virtual std::vector<Arrangement> arrangements(const Arrangement& now, size_t port,
                                                              const Dims& wanted) const = 0;
  /// Adds the operator on data that has the arrangement's shapes, and returns its results.
  virtual Tensors copy(Patch& patch, const Arrangement& arrangement, Tensors operands) const = 0;
};

}  // namespace shaper::rewrite
