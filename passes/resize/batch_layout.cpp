#include "passes/resize/batch_layout.h"

#include "ir/formula/condition.h"

namespace shaper {

std::optional<BatchLayout> find_batch(const Dims& dims, Dim groups, int64_t batch) {
  std::optional<BatchLayout> merged;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const Dim before = product(part(dims, 0, axis));
    if (!proven(divides(before, groups))) break;
    const BatchLayout layout{.axis = axis, .outer = floor_div(groups, before)};
    if (!proven(divides(layout.outer * batch, dims[axis]))) continue;
    // A later axis of size 1 is more likely a channel than the batch of a flat tensor.
    if (dims[axis] == batch && (!merged || merged->outer != 1)) return layout;
    if (!merged) merged = layout;
  }
  return merged;
}

}  // namespace shaper
