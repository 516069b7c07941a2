#pragma once

#include <optional>

#include "ir/handles.h"

namespace shaper {

/// The operator that computes a fused activation. Nothing for NONE, and for SIGN_BIT.
constexpr std::optional<OpCode> operator_of(Activation activation) {
  switch (activation) {
    case Activation::RELU: return OpCode::RELU;
    case Activation::RELU6: return OpCode::RELU6;
    case Activation::RELU_N1_TO_1: return OpCode::RELU_N1_TO_1;
    case Activation::TANH: return OpCode::TANH;
    default: return std::nullopt;
  }
}

}  // namespace shaper
