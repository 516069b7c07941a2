#pragma once

// PyTorch pads a strided window by a fixed amount on both sides. Where that happens to be SAME at
// the exported size, converters write SAME, which at other sizes shifts the window.

#include "passes/analysis/axes/axis_map.h"

namespace shaper {

bool is_strided_window(const axes::Link& link);
/// The length of a window, dilation included.
Dim window_span(const axes::Link& window);
bool pads_as_same(const axes::Link& window);
/// What SAME adds to `size` elements, of which the smaller half goes before them.
Dim same_padding(const axes::Link& window, Dim size);

/// Whether a model shows that habit, by its names or by its explicit pads, and has no
/// convolution whose SAME padding is uneven.
bool has_fixed_paddings(const Module& module);

}  // namespace shaper
