#pragma once

// Balancing the input channels of a layer.
//
//     FULLY_CONNECTED(x, w)  ->  FULLY_CONNECTED(x * s, w / s)
//
// A layer quantises each row of its input with one scale, and each row of its weights too. A few
// loud channels on either side then leave the others only a few steps. `s` shares that range out
// between the two sides. Layers with one input get factors of their own, which is worth their MULs:
// on DistilBERT, common ones for queries, keys and values lose 6 decibels.

#include <vector>

#include "passes/quantize/calibration.h"
#include "passes/quantize/encoder.h"

namespace shaper::quantize {

/// A layer's input as `base * gain + offset + shift`; a norm ends in such a gain and shift. The
/// gain takes the factors in at no cost, and the shift moves into the bias, where it takes up no
/// range.
struct AffineInput {
  Tensor base;
  std::vector<float> gain{};  ///< Each is for the channels, or else empty.
  std::vector<float> offset{};
  std::vector<float> shift{};
};

struct Balanced {
  Recipe recipe;
  /// For each layer; a lookup has no base. None if the inputs stay as they are.
  std::vector<AffineInput> inputs{};
};

/// For weights that are to get this form of integers. `seen` may be null.
Balanced balance(Module& module, const Weights& weights, Form form, const ChannelStatistics* seen);

}  // namespace shaper::quantize
