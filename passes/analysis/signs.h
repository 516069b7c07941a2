#pragma once

#include "ir/handles.h"

namespace shaper {

/// Whether the operators that make a FLOAT32 tensor keep its elements away from 0 and the
/// denormals, as the epsilon of a normalisation does.
bool is_provably_positive(Tensor tensor);
bool is_provably_not_negative(Tensor tensor);

}  // namespace shaper
