#pragma once

#include <unordered_map>

#include "ir/handles.h"

namespace shaper {

/// Bounds on the elements of one graph's integer tensors, from their types, from what inference
/// knows of their elements, and from the operators that make them.
class IntegerBounds {
 public:
  /// Takes in an operator. Those that make its operands must have come before it.
  void add(Operator op);
  /// Reads the tensor if it is a constant.
  Range of(Tensor tensor);

 private:
  Range computed(Operator op);
  Range of_operands(Operator op, size_t first, size_t end);

  std::unordered_map<size_t, Range> known_;
};

}  // namespace shaper
