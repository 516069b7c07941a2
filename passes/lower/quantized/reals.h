#pragma once

// Between quantised tensors and the real numbers that they stand for.

#include "passes/edit/patch.h"

namespace shaper::lower {

/// A quantised tensor's real numbers as FLOAT32: a constant, or else a DEQUANTIZE. Another tensor
/// is returned as it is.
Tensor in_reals(Patch& patch, Tensor tensor);

/// One scale for all elements.
Encoding uniform(Patch& patch, TensorType type, float scale, int64_t zero_point = 0);

/// LiteRT's kernel works on the integers, whatever they stand for, and here that makes a
/// difference.
bool ignores_encodings(Operator op);

/// The options of `op`, without what only its integer kernel reads.
Record float_options(Patch& patch, Operator op);

}  // namespace shaper::lower
