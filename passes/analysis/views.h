#pragma once

#include "ir/handles.h"

namespace shaper {

/// The tensor whose bytes the result of `op` holds in the same order, at every size. May be null.
Tensor viewed(Operator op);

}  // namespace shaper
