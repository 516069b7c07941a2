#include "passes/evaluate/real_encoding.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "passes/evaluate/blocks.h"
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

/// As `from_half`, without branches. Eigen has vector code for this only with F16C, which not every
/// x86-64 processor has.
[[gnu::always_inline]] inline float widen_half(uint16_t half) {
  constexpr uint32_t exponent_bits = 0x7C00U << 13U;
  constexpr uint32_t rebias = (127U - 15U) << 23U;
  const uint32_t shifted = (half & 0x7FFFU) << 13U;
  const auto mask_if = [](bool holds) { return 0U - static_cast<uint32_t>(holds); };
  const uint32_t is_special = mask_if((shifted & exponent_bits) == exponent_bits);
  const uint32_t is_subnormal = mask_if((shifted & exponent_bits) == 0);
  // A subnormal number is given the leading 1 of the least normal one, which is then subtracted.
  const uint32_t bits = shifted + rebias + (is_special & rebias) + (is_subnormal & (1U << 23U));
  const float normal = std::bit_cast<float>(bits) - 0x1p-14F;
  const uint32_t magnitude =
      (is_subnormal & std::bit_cast<uint32_t>(normal)) | (~is_subnormal & bits);
  return std::bit_cast<float>(magnitude | ((half & 0x8000U) << 16U));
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

std::optional<RealEncoding> RealEncoding::of(TensorType type, Quantization given,
                                             const Dims& dims) {
  RealEncoding encoding;
  encoding.type_ = type;
  if (type == FLOAT32 || type == FLOAT16 || type == BFLOAT16) return encoding;
  const bool is_plain = given.scales().empty() && !given.details();
  if (is_plain && (type == FLOAT64 || integer_range(type))) return encoding;
  if (!is_packed(type) && (!integer_range(type) || type == BOOL)) return std::nullopt;

  encoding.scales_ = given.scales();
  encoding.zero_points_ = given.zero_points();
  if (encoding.zero_points_.empty() || given.details()) return std::nullopt;
  if (given.is_per_tensor()) return encoding;

  const size_t axis = given.axis();
  if (axis >= dims.size() || dims[axis] != std::ssize(encoding.scales_)) return std::nullopt;
  encoding.run_ = static_cast<size_t>(product(part(dims, axis + 1)).offset());
  return encoding;
}

double RealEncoding::read(Bytes data, size_t index) const {
  switch (type_) {
    case FLOAT64: return load<double>(&data[index * sizeof(double)]);
    case FLOAT32: return load<float>(&data[index * sizeof(float)]);
    case FLOAT16: return from_half(load<uint16_t>(&data[index * sizeof(uint16_t)]));
    case BFLOAT16: return from_bfloat(load<uint16_t>(&data[index * sizeof(uint16_t)]));
    case BOOL: return data[index] == 0 ? 0 : 1;
    default: break;
  }
  const auto integer = static_cast<double>(integer_at(type_, data, index));
  if (scales_.empty()) return integer;
  const double steps = integer - static_cast<double>(zero_points_[channel(index)]);
  return static_cast<float>(steps * scales_[channel(index)]);
}

void RealEncoding::read_run(Bytes data, size_t begin, size_t end, size_t channel,
                            uint8_t* floats) const {
  const auto decode = [zero = static_cast<double>(zero_points_[channel]),
                       scale = double{scales_[channel]}](auto integer, size_t /*index*/) {
    return static_cast<float>((static_cast<double>(integer) - zero) * scale);
  };
  uint8_t* to = floats + begin * sizeof(float);
  if (type_ == INT8) return convert_to_floats<int8_t>(&data[begin], to, end - begin, decode);
  if (type_ == UINT8) return convert_to_floats<uint8_t>(&data[begin], to, end - begin, decode);
  for (size_t i = begin; i < end; ++i)
    store(floats + i * sizeof(float), decode(integer_at(type_, data, i), i));
}

void RealEncoding::read_all(Bytes data, size_t first, std::span<uint8_t> floats) const {
  const size_t count = floats.size() / sizeof(float);
  if (type_ == FLOAT16) {
    return convert_to_floats<uint16_t>(data.data(), floats.data(), count,
                                       [](uint16_t half, size_t) { return widen_half(half); });
  }
  if (scales_.empty()) {
    for (size_t i = 0; i < count; ++i)
      store(&floats[i * sizeof(float)], static_cast<float>(read(data, i)));
    return;
  }
  for (size_t begin = 0; begin < count;) {
    const size_t index = first + begin;
    const size_t end = scales_.size() == 1 ? count : std::min(count, begin + run_ - index % run_);
    read_run(data, begin, end, channel(index), floats.data());
    begin = end;
  }
}

// Kernels divide by the scale in single precision.
double RealEncoding::integer_for(size_t index, double value) const {
  if (scales_.empty()) return std::round(value);
  return std::round(static_cast<float>(value) / scales_[channel(index)]) +
         static_cast<double>(zero_points_[channel(index)]);
}

bool RealEncoding::write(std::span<uint8_t> data, size_t index, double value) const {
  if (is_packed(type_)) return false;
  uint8_t* at = &data[index * byte_width(type_)];
  const auto single = static_cast<float>(value);
  if (type_ == FLOAT64) store(at, value);
  if (type_ == FLOAT32) store(at, single);
  if (type_ == FLOAT16) store(at, to_half(single));
  if (type_ == BFLOAT16) store(at, to_bfloat(single));
  const auto range = integer_range(type_);
  if (!range) return true;
  const double integer = std::max(integer_for(index, value), static_cast<double>(range->min));
  if (std::isnan(integer)) return false;
  const bool saturates = integer >= static_cast<double>(range->max);
  store_integer(type_, at, saturates ? range->max : static_cast<int64_t>(integer));
  return true;
}

bool RealEncoding::holds(size_t index, double value) const {
  constexpr double largest_half = 65504;
  const auto range = integer_range(type_);
  if (!range) return type_ != FLOAT16 || !std::isfinite(value) || std::abs(value) <= largest_half;
  // A range that was calibrated on samples falls a little short of their peaks.
  const double slack = scales_.empty() ? 0 : 2;
  const double integer = integer_for(index, value);
  return integer >= static_cast<double>(range->min) - slack &&
         integer <= static_cast<double>(range->max) + slack;
}

std::optional<std::vector<double>> numbers_in(Tensor constant) {
  const auto encoding = RealEncoding::of(constant);
  if (!encoding || is_packed(constant.type())) return std::nullopt;
  const Bytes data = constant.data();
  // A buffer may be longer than its tensor.
  const auto count =
      static_cast<size_t>(element_count(constant.shape()).number().value_or(INT64_MAX));
  std::vector<double> numbers(std::min(count, data.size() / byte_width(constant.type())));
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = encoding->read(data, i);
    if (constant.type() != INT64 || std::abs(numbers[i]) < 0x1p53) continue;
    const int64_t integer = integer_at(INT64, data, i);
    if (integer != Range::lowest && integer != Range::highest) return std::nullopt;
  }
  return numbers;
}

bool can_dequantize(Tensor constant) {
  const bool has_scales =
      constant.is_quantized() && constant.type() != FLOAT32 && constant.type() != BFLOAT16;
  return constant.is_plain_constant() && (has_scales || constant.type() == FLOAT16) &&
         RealEncoding::of(constant);
}

void dequantize(Tensor constant, std::span<uint8_t> floats) {
  RealEncoding::of(constant)->read_all(constant.data(), 0, floats);
}

Bytes dequantized(Module& module, Tensor constant) {
  return module.derive(
      {.input = constant.buffer(),
       .count = static_cast<size_t>(element_count(constant.shape()).offset()),
       .input_bits = bit_width(constant.type()),
       .output_width = sizeof(float),
       .convert = std::bind_front(&RealEncoding::read_all, *RealEncoding::of(constant))});
}

}  // namespace shaper::kernels
