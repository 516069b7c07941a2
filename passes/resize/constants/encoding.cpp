#include "passes/resize/constants/encoding.h"

#include <bit>

#include "ir/support/diagnostics.h"
#include "ir/tensor/quantization.h"
#include "passes/evaluate/eigen.h"
#include "passes/evaluate/kernels.h"

namespace shaper::resize::tables {
namespace {

constexpr double largest_half = 65504;

/// Writes the elements of one table.
class ElementWriter {
 public:
  ElementWriter(Tensor table, const Dims& dims)
      : type_(table.type()), range_(integer_range(type_)) {
    if (!range_ || !table.is_quantized()) return;
    const Quantization quantization(table.value());
    scales_ = quantization.scales();
    zero_points_ = quantization.zero_points();
    if (quantization.is_per_axis())
      run_ = static_cast<size_t>(product(part(dims, quantization.axis() + 1)).offset());
  }

  /// False if the value is out of range.
  bool write(double value, size_t index, uint8_t* at) const {
    if (range_) return write_integer(value, index, at);
    if (type_ == TensorType::FLOAT16) {
      if (std::isfinite(value) && std::abs(value) > largest_half) return false;
      store<uint16_t>(at, kernels::to_half(static_cast<float>(value)));
    }
    if (type_ == TensorType::BFLOAT16)
      store<uint16_t>(at, kernels::to_bfloat(static_cast<float>(value)));
    if (type_ == TensorType::FLOAT32) store<float>(at, static_cast<float>(value));
    if (type_ == TensorType::FLOAT64) store<double>(at, value);
    return true;
  }

 private:
  bool write_integer(double value, size_t index, uint8_t* at) const {
    double slack = 0;
    if (!scales_.empty()) {
      const size_t channel = index / run_ % scales_.size();
      value = value / scales_[channel] + static_cast<double>(zero_points_[channel]);
      // The range of a sampled sinusoid falls a little short of its peaks.
      slack = 2;
    }
    const auto least = static_cast<double>(range_->min);
    const auto most = static_cast<double>(range_->max);
    value = std::round(value);
    if (!(value >= least - slack && value <= most + slack)) return false;
    store_integer(type_, at,
                  value >= most ? range_->max : static_cast<int64_t>(std::max(value, least)));
    return true;
  }

  TensorType type_;
  std::optional<Range> range_;
  std::span<const float> scales_;
  std::vector<int64_t> zero_points_;
  size_t run_ = 1;
};

std::optional<double> load_number(TensorType type, const uint8_t* at) {
  if (type == TensorType::FLOAT32) return load<float>(at);
  if (type == TensorType::FLOAT64) return load<double>(at);
  if (type == TensorType::BFLOAT16)
    return std::bit_cast<float>(uint32_t{load<uint16_t>(at)} << 16U);
  if (!integer_range(type)) return std::nullopt;
  const int64_t integer = load_integer(type, at);
  if (type == TensorType::BOOL) return integer == 0 ? 0 : 1;
  const auto number = static_cast<double>(integer);
  const bool is_exact =
      std::abs(number) < 0x1p53 || integer == Range::lowest || integer == Range::highest;
  return is_exact ? std::optional(number) : std::nullopt;
}

}  // namespace

Precision precision_of(Tensor table) {
  // A FLOAT32 table bears the rounding of the few steps that computed it.
  constexpr double single = 0x1p-22;
  if (table.type() == TensorType::FLOAT16) return {.relative = 0x1p-10};
  if (table.type() == TensorType::BFLOAT16) return {.relative = 0x1p-7};
  if (!integer_range(table.type())) return {.relative = single};
  const auto scales = Quantization(table.value()).scales();
  return scales.empty() ? Precision{}
                        : Precision{.relative = single, .step = std::ranges::max(scales)};
}

std::optional<std::vector<double>> decode_table(Tensor table) {
  const size_t width = byte_width(table.type());
  if (width == 0) return std::nullopt;
  const Bytes data = table.data();
  const size_t count = data.size() / width;
  if (kernels::can_dequantize(table)) {
    std::vector<float> floats(count);
    kernels::dequantize(table, {reinterpret_cast<uint8_t*>(floats.data()),
                                count * sizeof(float)});  // NOLINT(*-reinterpret-cast)
    return std::vector<double>(floats.begin(), floats.end());
  }
  if (table.is_quantized() && integer_range(table.type())) return std::nullopt;
  std::vector<double> values(count);
  for (size_t i = 0; i < count; ++i) {
    const auto value = load_number(table.type(), &data[i * width]);
    if (!value) return std::nullopt;
    values[i] = *value;
  }
  return values;
}

Bytes encode_table(Storage& storage, Tensor table, const Dims& dims,
                   std::span<const double> values) {
  const ElementWriter writer(table, dims);
  const size_t width = byte_width(table.type());
  const std::span<uint8_t> data = storage.allocate(values.size() * width);
  for (size_t i = 0; i < values.size(); ++i) {
    if (writer.write(values[i], i, &data[i * width])) continue;
    fail("would hold {:.4g}, which is outside the range of its {}", values[i],
         table.is_quantized() ? "quantisation" : "type");
  }
  return data;
}

bool can_hold(Tensor table, double value) {
  std::array<uint8_t, sizeof(double)> element{};
  return ElementWriter(table, {}).write(value, 0, element.data());
}

}  // namespace shaper::resize::tables
