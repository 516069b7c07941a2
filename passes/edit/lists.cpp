#include "passes/edit/lists.h"

namespace shaper {

Tensor zeros(Patch& patch, const Dims& dims, TensorType type) {
  return patch.op(OpCode::FILL, {patch.list(dims), patch.scalar(0, type)});
}

Tensor with_item(Patch& patch, Tensor list, Tensor place, Tensor item) {
  Tensors start{patch.reshape(place, {1})};
  if (list.rank() > 1) start.push_back(patch.int32s(Numbers(list.rank() - 1, 0)));
  const Tensor row = is_static(item.shape())
                         ? patch.reshape(item, at_rank(item.dims(), list.rank()))
                         : patch.expand_dims(item, 0);
  return patch.op(OpCode::DYNAMIC_UPDATE_SLICE, {list, row, patch.concatenate(start, 0)}, {}, list);
}

}  // namespace shaper
