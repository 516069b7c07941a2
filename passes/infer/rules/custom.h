#pragma once

#include <span>
#include <string_view>

#include "passes/infer/operation.h"

namespace shaper {

/// A built-in rule for a custom operator. A name is no contract, so the rule applies only to a node
/// with these counts, and returns false if the options are not as it expects.
struct CustomOperator {
  std::string_view name;
  size_t operands;
  size_t results;  ///< 0 for any number.
  bool (*rule)(Operation&);
};

/// Those of LiteRT and MediaPipe.
std::span<const CustomOperator> runtime_operators();
/// TensorFlow's, which may also have the prefix `Flex`.
std::span<const CustomOperator> tensorflow_operators();

}  // namespace shaper
