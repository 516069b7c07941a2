#pragma once

// The operators whose elements no inference rule computes, as each is a sum over a window or a row.
// They are added up as doubles, since runtimes differ in their order anyway.

#include <vector>

#include "ir/handles.h"

namespace shaper::kernels {

using Reals = std::vector<double>;

struct Layer {
  /// Takes the elements of each operand that holds real numbers, by slot. `result` holds zeros,
  /// and gets the elements before the fused activation.
  void (*compute)(Operator op, const std::vector<Reals>& operands, Reals& result);
  /// About how many products each element of the result takes.
  double terms;
};

/// Nothing for another operator, or a form that the kernel does not know. The operator's rule must
/// have accepted its shapes, which are static and not empty.
std::optional<Layer> layer_of(Operator op);

}  // namespace shaper::kernels
