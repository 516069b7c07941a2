#pragma once

// Balancing the input channels of layers.
//
//     FULLY_CONNECTED(x, w)  ->  FULLY_CONNECTED(x * s, w / s)
//
// A layer quantises each row of its input with one scale, and each row of its weights too. A few
// loud channels on either side then leave the others only a few steps. `s` shares that range out
// between the two sides.

#include <map>
#include <vector>

#include "passes/quantize/calibration.h"
#include "passes/quantize/plan.h"

namespace shaper::quantize {

/// A layer's input as `base * gain + shift`, which is how a norm ends. The gain then costs no new
/// operator, and the shift moves into the bias, where it takes up no range.
struct AffineInput {
  Tensor base;
  std::vector<float> gain{};  ///< Each is for the channels, or else empty.
  std::vector<float> shift{};
};

struct Balanced {
  Recipe recipe;
  /// For each layer. None if the inputs stay as they are.
  std::vector<AffineInput> inputs{};
  /// Items with the same number have the same `recipe.balance`.
  size_t group = 0;
};

/// For each item of the plan, whose forms are chosen.
std::vector<Balanced> balance(Module& module, const Plan& plan, const Calibration& calibration);

}  // namespace shaper::quantize
