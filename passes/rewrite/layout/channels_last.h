#pragma once

// Turns the inputs or outputs of rank 4 from NCHW into NHWC, by a TRANSPOSE inside the graph. They
// keep their places, names and signatures. Only the first graph and those with a signature change.

#include "passes/metadata/port_descriptions.h"
#include "passes/rewrite/rewriter.h"

namespace shaper::layout {

/// False if the graph has no such tensor.
bool make_channels_last(const rewrite::Pass& pass, Side side);

}  // namespace shaper::layout
