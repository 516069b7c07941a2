#pragma once

// Between quantised tensors and the real numbers that they stand for.

#include "passes/edit/patch.h"

namespace shaper::lower {

/// A quantised tensor's real numbers as FLOAT32: a constant, or else a DEQUANTIZE. Another tensor
/// is returned as it is.
Tensor in_reals(Patch& patch, Tensor tensor);

/// Likewise for an operand of `op`. Kernels take a layer's bias to be in the scale of its products,
/// and layers that share one state the scale of only one of them.
Tensor operand_in_reals(Patch& patch, Operator op, Tensor operand);

/// One scale for all elements.
Encoding uniform(Patch& patch, TensorType type, float scale, int64_t zero_point = 0);

/// The quantisation of a layer's products, and so of its bias. `x` has one scale.
Record product_scales(Patch& patch, Tensor x, Tensor weights);

/// LiteRT's kernel works on the integers, whatever they stand for, and here that makes a
/// difference.
bool ignores_encodings(Operator op);

/// The options of `op`, without what only its integer kernel reads.
Record float_options(Patch& patch, Operator op);

}  // namespace shaper::lower
