#pragma once

#include <algorithm>
#include <string_view>

#include "passes/edit/patch.h"
#include "passes/infer/custom_options.h"

namespace shaper {

/// Whether `op` is this TensorFlow operator, custom or Flex, with just so many operands and
/// results, none of them omitted, and with options that can be read.
inline bool is_tensorflow(Operator op, std::string_view name, size_t operands, size_t results = 1) {
  const auto has = [](const ValueIds& ids, size_t count) {
    return ids.size() == count && std::ranges::count(ids, ValueId{}) == 0;
  };
  return op.is(OpCode::CUSTOM) && tensorflow_name(op.node()) == name &&
         has(op.node().operands, operands) && has(op.node().results, results) &&
         !CustomOptions(op.node()).is_damaged();
}

/// An unknown operator may have effects, and so would not go by itself once nothing reads it.
inline void replace_tensorflow(Patch& patch, Operator op, Tensor with) {
  patch.erase(op);
  patch.forward(op.result(), with);
}

}  // namespace shaper
