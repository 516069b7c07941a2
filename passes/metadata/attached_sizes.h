#pragma once

// The sizes that Ultralytics repeats in the zip that it appends to a model.

#include <vector>

#include "ir/findings/findings.h"
#include "ir/module.h"

namespace shaper {

/// Lets `imgsz` and `batch` follow the first input, which had the shape `old`. A dynamic size
/// leaves the number as it is.
std::vector<SizeEdit> follow_attached_sizes(Module& module, const Dims& old, const Dims& now);

}  // namespace shaper
