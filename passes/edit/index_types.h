#pragma once

// Running an operator in INT32 where it had INT64.

#include "passes/edit/patch.h"

namespace shaper {

/// Whether it has one result, and gives the same numbers in either type, provided that all fit.
inline bool computes_alike_in_int32(Operator op) {
  return (op.has(Trait::integral) || op.has(Trait::moves)) && op.node().results.size() == 1;
}

/// The options of such an operator once its INT64 tensors are INT32.
inline Record int32_options(Patch& patch, Operator op) {
  const auto narrow = [](Tensor x) {
    return is_index_type(x.type()) ? TensorType::INT32 : x.type();
  };
  const TensorType result = narrow(op.result());
  switch (op.code()) {
    case OpCode::ARG_MAX: return patch.make(schema::CreateArgMaxOptions, result);
    case OpCode::ARG_MIN: return patch.make(schema::CreateArgMinOptions, result);
    case OpCode::SHAPE: return patch.make(schema::CreateShapeOptions, result);
    case OpCode::CAST: return patch.make(schema::CreateCastOptions, narrow(op.operand(0)), result);
    default: return op.node().options;
  }
}

}  // namespace shaper
