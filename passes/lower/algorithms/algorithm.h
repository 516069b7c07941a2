#pragma once

// What the lowerings of whole algorithms share.

#include "passes/lower/forms.h"

namespace shaper::lower {

/// Swaps the last two axes. Where one of them has a single place, that is a RESHAPE.
inline Tensor swap_last_axes(Patch& patch, Tensor x) {
  Order order = identity(x.rank());
  std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  const Dims dims = permuted(x.dims(), order);
  return dims[x.rank() - 2] == 1 || dims.back() == 1 ? patch.reshape(x, dims)
                                                     : patch.transpose(x, order);
}

/// `yes` where the condition holds, and `no` elsewhere. All three broadcast.
inline Tensor where(Patch& patch, Tensor condition, Tensor yes, Tensor no) {
  return patch.op(OpCode::SELECT_V2, {condition, yes, no});
}

}  // namespace shaper::lower
