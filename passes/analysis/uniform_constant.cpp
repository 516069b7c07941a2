#include "passes/analysis/uniform_constant.h"

#include "passes/evaluate/kernels.h"

namespace shaper {

std::optional<Scalar> read_scalar(Tensor tensor) {
  const Operator decoder = tensor.producer(OpCode::DEQUANTIZE);
  const Tensor stored = decoder ? decoder.operand(0) : tensor;
  if (!stored.is_plain_constant()) return std::nullopt;
  const auto count = static_cast<size_t>(element_count(stored.value().fact.shape).offset());
  if (count == 0 || count > tracked_elements) return std::nullopt;
  // Most biases and filters end here.
  if (stored.is_float() && count > 1 &&
      load<float>(stored.data().data()) != load<float>(&stored.data()[sizeof(float)]))
    return std::nullopt;
  std::vector<float> values(count);
  double precision = 2e-7;
  if (kernels::can_dequantize(stored)) {
    kernels::dequantize(stored, {reinterpret_cast<uint8_t*>(values.data()), count * sizeof(float)});
    precision = stored.type() == TensorType::FLOAT16 ? 0x1p-11 : 0x1p-7;
  } else if (const auto floats = stored.floats()) {
    values = *floats;
  } else if (const auto numbers = stored.numbers()) {
    std::ranges::transform(*numbers, values.begin(),
                           [](int64_t x) { return static_cast<float>(x); });
  } else {
    return std::nullopt;
  }
  if (std::ranges::count(values, values[0]) != std::ssize(values)) return std::nullopt;
  return Scalar{.value = values[0], .tolerance = std::abs(values[0]) * precision};
}

}  // namespace shaper
