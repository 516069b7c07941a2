#pragma once

// A list of tensors of one shape, as one tensor with the items along its first axis.

#include "passes/edit/patch.h"

namespace shaper {

Tensor zeros(Patch& patch, const Dims& dims, TensorType type = TensorType::FLOAT32);
/// The list with another item at `place`, which holds one INT32.
Tensor with_item(Patch& patch, Tensor list, Tensor place, Tensor item);

}  // namespace shaper
