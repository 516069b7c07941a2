#pragma once

// Turns the inputs or outputs of rank 4 from NCHW into NHWC, by a TRANSPOSE inside the graph. They
// keep their places, names and signatures. Only the first graph and those with a signature change.

#include "passes/edit/editor.h"

namespace shaper::layout {

/// Both work on the editor's graph, which must be sorted. False if it has no such tensor.
bool make_inputs_channels_last(Editor& editor);
bool make_outputs_channels_last(Editor& editor);

}  // namespace shaper::layout
