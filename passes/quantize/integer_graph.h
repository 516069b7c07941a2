#pragma once

// The static modes, in which activations are integers too.
//
//     f(x)  ->  DEQUANTIZE(f(QUANTIZE(x)))
//
// Operators are patched in their order. Each reads the integers behind the DEQUANTIZE before it,
// which then goes. So one that must stay in FLOAT32 just keeps its conversions.

#include "passes/quantize/applier.h"
#include "passes/quantize/calibration.h"
#include "passes/quantize/plan.h"

namespace shaper::quantize {

/// Carries out the items of those modes, and notes their outcome. Fails if a layer's tensors have
/// no ranges.
FloatOperators make_integer_graphs(Applier& applier, Plan& plan, const Request& request,
                                   const Calibration& calibration, const Listener& listener);

}  // namespace shaper::quantize
