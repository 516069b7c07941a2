#pragma once

// Where MediaPipe would not apply the normalisation that the metadata states, the graph does.

#include "passes/edit/editor.h"

namespace shaper {

/// Whether this input of the first subgraph is UINT8, and so gets raw pixels, which its
/// quantisation turns into other numbers than its normalisation does.
bool misreads_raw_pixels(const Module& module, Tensor input);

/// The FLOAT32 and UINT8 inputs whose normalisation differs by channel.
Tensors inputs_normalized_by_channel(const Module& module);

/// Puts an input of the same type in its place, which takes pixels from 0 to 255, and returns that.
///
///     UINT8, one mean for all:  its scale and zero point become the normalisation
///     otherwise:                (pixels - mean) * (1 / deviation), and the metadata says 0/1
Tensor take_raw_pixels(Editor& editor, Tensor input);

}  // namespace shaper
