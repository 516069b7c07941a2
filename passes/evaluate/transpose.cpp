#include <algorithm>

#include "passes/evaluate/kernels.h"
#include "passes/infer/values/view.h"

namespace shaper::kernels {

void transpose(Tensor constant, const Dims& dims, std::span<const size_t> permutation,
               std::span<uint8_t> result) {
  const size_t width = byte_width(constant.type());
  Index sizes;
  Index strides;
  for (const size_t axis : permutation) {
    sizes.push_back(dims[axis].offset());
    strides.push_back(product(part(dims, axis + 1)).offset());
  }
  const Bytes from = constant.data();
  auto next = result.begin();
  for_each_index(sizes, [&](const Index& index) {
    size_t offset = 0;
    for (size_t axis = 0; axis < index.size(); ++axis)
      offset += static_cast<size_t>(index[axis] * strides[axis]);
    next = std::ranges::copy(from.subspan(offset * width, width), next).out;
  });
}

}  // namespace shaper::kernels
