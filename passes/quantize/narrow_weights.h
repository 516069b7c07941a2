#pragma once

// The modes in which only weights change, and layers quantise their input as they run.

#include "passes/quantize/applier.h"
#include "passes/quantize/calibration.h"
#include "passes/quantize/plan.h"

namespace shaper::quantize {

/// Carries out the items of those modes, and notes their outcome.
void narrow_weights(Applier& applier, Plan& plan, const Calibration& calibration,
                    const Listener& listener);

}  // namespace shaper::quantize
