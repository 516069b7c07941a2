#include "passes/evaluate/real_encoding.h"

#include <algorithm>
#include <cmath>

#include "ir/quantization.h"
#include "passes/evaluate/eigen.h"
#include "passes/evaluate/kernels.h"

namespace shaper::kernels {
namespace {

using enum TensorType;

bool is_packed(TensorType type) { return type == INT4 || type == UINT4 || type == INT2; }

unsigned packed_at(size_t bits, Bytes data, size_t index) {
  return (unsigned{data[index * bits / 8]} >> (index * bits % 8)) % (1U << bits);
}

int64_t integer_at(TensorType type, Bytes data, size_t index) {
  if (!is_packed(type)) return load_integer(type, &data[index * byte_width(type)]);
  const int64_t count = int64_t{1} << bit_width(type);
  const int64_t raw = packed_at(bit_width(type), data, index);
  return type != UINT4 && raw >= count / 2 ? raw - count : raw;
}

}  // namespace

size_t bit_width(TensorType type) {
  if (!is_packed(type)) return 8 * byte_width(type);
  return type == INT2 ? 2 : 4;
}

void copy_element(size_t bits, Bytes from, size_t from_index, std::span<uint8_t> to, size_t index) {
  if (bits >= 8) {
    std::memcpy(&to[index * bits / 8], &from[from_index * bits / 8], bits / 8);
  } else {
    to[index * bits / 8] |=
        static_cast<uint8_t>(packed_at(bits, from, from_index) << (index * bits % 8));
  }
}

std::optional<RealEncoding> RealEncoding::of(Tensor tensor) {
  RealEncoding encoding;
  const TensorType type = encoding.type_ = tensor.type();
  if (type == FLOAT32 || type == FLOAT16 || type == BFLOAT16) return encoding;
  if (!is_packed(type) && (!integer_range(type) || type == BOOL)) return std::nullopt;

  const Quantization given(tensor.value());
  encoding.scales_ = given.scales();
  encoding.zero_points_ = given.zero_points();
  if (encoding.zero_points_.empty() || given.details()) return std::nullopt;
  if (given.is_per_tensor()) return encoding;

  const Dims dims = *tensor.shape();
  const size_t axis = given.axis();
  if (axis >= dims.size() || dims[axis] != std::ssize(encoding.scales_)) return std::nullopt;
  encoding.run_ = static_cast<size_t>(product(part(dims, axis + 1)).offset());
  return encoding;
}

float RealEncoding::read(Bytes data, size_t index) const {
  if (type_ == FLOAT32) return load<float>(&data[index * sizeof(float)]);
  if (scales_.empty()) {
    const auto bits = load<uint16_t>(&data[index * sizeof(uint16_t)]);
    return type_ == FLOAT16 ? from_half(bits) : from_bfloat(bits);
  }
  const double steps = static_cast<double>(integer_at(type_, data, index)) -
                       static_cast<double>(zero_points_[channel(index)]);
  return static_cast<float>(steps * scales_[channel(index)]);
}

bool RealEncoding::write(std::span<uint8_t> data, size_t index, double value) const {
  if (is_packed(type_)) return false;
  uint8_t* at = &data[index * byte_width(type_)];
  const auto single = static_cast<float>(value);
  if (type_ == FLOAT32) {
    store(at, single);
  } else if (scales_.empty()) {
    store(at, type_ == FLOAT16 ? to_half(single) : to_bfloat(single));
  } else {
    const double steps = std::round(single / scales_[channel(index)]) +
                         static_cast<double>(zero_points_[channel(index)]);
    if (std::isnan(steps) || type_ == INT64) return false;
    const Range range = *integer_range(type_);
    store_integer(type_, at,
                  static_cast<int64_t>(std::clamp(steps, static_cast<double>(range.min),
                                                  static_cast<double>(range.max))));
  }
  return true;
}

bool can_dequantize(Tensor constant) {
  return constant.is_plain_constant() && constant.type() != FLOAT32 &&
         constant.type() != BFLOAT16 && RealEncoding::of(constant);
}

void dequantize(Tensor constant, std::span<uint8_t> floats) {
  const RealEncoding encoding = *RealEncoding::of(constant);
  const Bytes data = constant.data();
  for (size_t i = 0; i < floats.size() / sizeof(float); ++i)
    store(&floats[i * sizeof(float)], encoding.read(data, i));
}

}  // namespace shaper::kernels
