#include <bit>
#include <cmath>

#include "ir/quantization.h"
#include "passes/evaluate/kernels.h"

namespace shaper::kernels {
namespace {

using enum TensorType;

float from_half(uint16_t half) {
  const uint32_t exponent = (half >> 10U) & 0x1FU;
  const uint32_t fraction = half & 0x3FFU;
  // The exponent's bias grows from 15 to 127; infinities and NaNs keep the highest.
  const uint32_t widened = exponent == 0x1F ? 0xFF : exponent + 112;
  const float magnitude = exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                                        : std::bit_cast<float>(widened << 23U | fraction << 13U);
  return std::copysign(magnitude, half >= 0x8000U ? -1.0F : 1.0F);
}

bool is_packed(TensorType type) { return type == INT4 || type == UINT4 || type == INT2; }

int64_t integer_at(TensorType type, Bytes data, size_t index) {
  if (!is_packed(type)) return load_integer(type, &data[index * byte_width(type)]);
  const size_t bits = type == INT2 ? 2 : 4;
  const int64_t count = int64_t{1} << bits;
  const int64_t raw = (data[index * bits / 8] >> (index * bits % 8)) % count;
  return type != UINT4 && raw >= count / 2 ? raw - count : raw;
}

/// Scales and zero points, each one for all or one for each position along an axis.
struct Affine {
  std::span<const float> scales;
  std::vector<int64_t> zero_points;
  /// How many elements in a row share a scale.
  size_t run = 1;

  static std::optional<Affine> of(Tensor constant) {
    const Quantization given(constant.value());
    Affine affine{.scales = given.scales(), .zero_points = given.zero_points()};
    if (affine.zero_points.empty() || given.details()) return std::nullopt;
    if (given.is_per_tensor()) return affine;

    const Dims dims = *constant.shape();
    const size_t axis = given.axis();
    if (axis >= dims.size() || dims[axis] != std::ssize(affine.scales)) return std::nullopt;
    affine.run = static_cast<size_t>(product(part(dims, axis + 1)).offset());
    return affine;
  }
};

}  // namespace

bool can_dequantize(Tensor constant) {
  if (!constant.is_plain_constant()) return false;
  const TensorType type = constant.type();
  const bool is_integer = is_packed(type) || (integer_range(type) && type != BOOL);
  return type == FLOAT16 || (is_integer && Affine::of(constant));
}

void dequantize(Tensor constant, std::span<uint8_t> floats) {
  const TensorType type = constant.type();
  const Bytes data = constant.data();
  const auto fill = [&](auto element) {
    for (size_t i = 0; i < floats.size() / sizeof(float); ++i)
      store<float>(&floats[i * sizeof(float)], element(i));
  };
  if (type == FLOAT16)
    return fill([&](size_t i) { return from_half(load<uint16_t>(&data[i * sizeof(uint16_t)])); });
  const Affine affine = *Affine::of(constant);
  fill([&](size_t i) {
    const size_t channel = i / affine.run % affine.scales.size();
    const double steps = static_cast<double>(integer_at(type, data, i)) -
                         static_cast<double>(affine.zero_points[channel]);
    return static_cast<float>(steps * affine.scales[channel]);
  });
}

}  // namespace shaper::kernels
