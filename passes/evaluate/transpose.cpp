#include <cstring>
#include <type_traits>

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
  const uint8_t* from = constant.data().data();
  // One call for each row of the result.
  const auto length = static_cast<size_t>(sizes.empty() ? 1 : sizes.back());
  const auto step = static_cast<size_t>(sizes.empty() ? 0 : strides.back());
  if (!sizes.empty()) sizes.pop_back();
  uint8_t* next = result.data();
  for_each_index(sizes, [&](const Index& index) {
    size_t first = 0;
    for (size_t axis = 0; axis < index.size(); ++axis)
      first += static_cast<size_t>(index[axis] * strides[axis]);
    const auto copy_row = [&](auto size) {
      for (size_t i = 0; i < length; ++i)
        std::memcpy(next + i * size, from + (first + i * step) * size, size);
    };
    // A constant width makes each copy one instruction.
    if (width == sizeof(float)) {
      copy_row(std::integral_constant<size_t, sizeof(float)>{});
    } else if (width == 1) {
      copy_row(std::integral_constant<size_t, 1>{});
    } else {
      copy_row(width);
    }
    next += length * width;
  });
}

}  // namespace shaper::kernels
