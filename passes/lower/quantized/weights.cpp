#include "passes/lower/quantized/weights.h"

#include <cmath>

#include "passes/edit/editor.h"
#include "passes/lower/quantized/derived.h"
#include "passes/lower/quantized/reals.h"
#include "passes/target/tables/common_limits.h"

namespace shaper::lower {
namespace {

using enum TensorType;

constexpr double steps_per_weight = 4;

size_t channel_axis(Operator layer) {
  const size_t rank = layer.operand(1).rank();
  require(rank >= 2);
  if (layer.is(OpCode::BATCH_MATMUL))
    return rank - (layer.options<schema::BatchMatMulOptions>().adjoint_rhs() ? 2 : 1);
  return layer.is(OpCode::DEPTHWISE_CONV_2D) ? rank - 1 : 0;
}

std::span<uint8_t> writable_bytes(std::vector<float>& floats) {
  // NOLINTNEXTLINE(*-reinterpret-cast): bytes may stand for any object.
  return {reinterpret_cast<uint8_t*>(floats.data()), floats.size() * sizeof(float)};
}

std::vector<float> floats_in(const Patch& patch, BufferId buffer) {
  const Bytes data = patch.module().read(buffer);
  std::vector<float> floats(data.size() / sizeof(float));
  std::ranges::copy(data, writable_bytes(floats).begin());
  return floats;
}

void book(Patch& patch, size_t count, size_t width) {
  const auto elements = static_cast<double>(count);
  require(patch.budget().spend(elements * static_cast<double>(width), elements * steps_per_weight),
          over_budget);
}

/// For each row of INT8 weights, the sum of `term` over its integers.
std::vector<float> sum_rows(Patch& patch, Tensor weights, std::string_view what, int (*term)(int)) {
  return floats_in(patch, derived_once(patch, weights, what, 0, [&] {
                     std::vector<int64_t> sums(static_cast<size_t>(weights.dims()[0].offset()));
                     const auto count =
                         static_cast<size_t>(element_count(weights.shape()).offset());
                     const size_t depth = count / sums.size();
                     size_t index = 0;
                     weights.read_in_pieces([&](Bytes piece) {
                       for (const uint8_t byte : piece.first(std::min(piece.size(), count - index)))
                         sums[index++ / depth] += term(static_cast<int8_t>(byte));
                       return true;
                     });
                     std::vector<float> floats;
                     for (const int64_t sum : sums) floats.push_back(static_cast<float>(sum));
                     return patch.module().storage.keep(bytes_of(floats));
                   }));
}

}  // namespace

QuantizedWeights::QuantizedWeights(Patch& patch, Operator layer)
    : patch_(&patch), stored_(layer.operand(1)), axis_(channel_axis(layer)) {
  require(stored_.is_plain_constant() && stored_.is_quantized() && count() > 0 &&
          when::has_type(stored_, {INT8, UINT8, INT4, INT2}));
  require(!limits::no_quant_spec().is_hit(layer));
  if (limits::is_blockwise(stored_)) {
    read_block_scales();
    return;
  }
  const Quantization quantization(stored_.value());
  require(kernels::RealEncoding::of(stored_).has_value(),
          "the scales and zero points of its weights do not fit them");
  require(quantization.is_per_tensor() || quantization.axis() == axis_,
          "the scales of its weights lie along another axis than that of the result's channels");
  if (!layer.result().is_float()) return;
  // Beside floats, LiteRT ignores zero points, and takes the UINT8 of early converters for INT8.
  require(limits::is_symmetric(stored_),
          "its weights have a zero point, which kernels for FLOAT32 data ignore; quantise them "
          "symmetrically");
  if (stored_.type() == UINT8)
    stored_ =
        patch.view(stored_, stored_.dims(), {INT8, quantization.copy(patch.module().storage)});
}

void QuantizedWeights::read_block_scales() {
  const Quantization quantization(stored_.value());
  const Tensor scales = patch_->tensor(quantization.tensor("scales"));
  const int64_t block = quantization.details().scalar("block_size", 0);
  const auto sizes =
      items(quantization.details().as<schema::BlockwiseQuantization>().block_shape());
  const Numbers shape(sizes.begin(), sizes.end());
  require(stored_.type() != UINT8 && !quantization.tensor("zero_points"),
          "its blocks of weights have zero points");
  require(stored_.rank() == 2 && axis_ == 0 && block > 0 &&
              stored_.dims()[1].offset() % block == 0 &&
              (shape.empty() || shape == Numbers{1, block}),
          "its blocks of weights are not equal parts of a row");
  require(scales.is_plain_constant() && when::has_type(scales, {FLOAT16, FLOAT32}) &&
              element_count(scales.shape()) == static_cast<int64_t>(count()) / block,
          "it needs a constant FLOAT16 or FLOAT32 scale for each block of weights");
  block_scales_->resize(count() / static_cast<size_t>(block));
  kernels::RealEncoding::of(scales)->read_all(scales.data(), 0, writable_bytes(*block_scales_));
  require(std::ranges::all_of(*block_scales_, [](float scale) { return std::isfinite(scale); }),
          "a scale of its weights is not finite");
}

size_t QuantizedWeights::count() const {
  return static_cast<size_t>(require_number(element_count(stored_.shape())));
}

size_t QuantizedWeights::channels() const {
  return static_cast<size_t>(stored_.dims()[axis_].offset());
}

size_t QuantizedWeights::run() const {
  return static_cast<size_t>(product(part(stored_.dims(), axis_ + 1)).offset());
}

BufferId QuantizedWeights::once(std::string_view what, absl::FunctionRef<Bytes()> make) const {
  const size_t blocks = std::hash<std::string_view>{}(as_text(bytes_of(*block_scales_)));
  return derived_once(*patch_, stored_, what, blocks + axis_, make);
}

QuantizedWeights::Reader QuantizedWeights::reader() const {
  const bool has_blocks = !block_scales_->empty();
  const Numbers zeros = has_blocks ? Numbers{0} : Quantization(stored_.value()).zero_points();
  const Value unscaled{.extras = Quantization::make(patch_->module().storage,
                                                    std::vector(zeros.size(), 1.0F), zeros, axis_)};
  return {*kernels::RealEncoding::of(stored_.type(), Quantization(unscaled), stored_.dims()),
          has_blocks ? block_scales_ : nullptr, has_blocks ? count() / block_scales_->size() : 1};
}

std::vector<float> QuantizedWeights::Reader::read(Bytes data, size_t first, size_t count) const {
  std::vector<float> values(count);
  steps.read_all(data, first, writable_bytes(values));
  for (size_t i = 0; block_scales && i < count; ++i)
    values[i] *= (*block_scales)[(first + i) / block];
  return values;
}

std::vector<float> QuantizedWeights::divisors() const {
  const bool has_blocks = !block_scales_->empty();
  if (!has_blocks && stored_.type() != UINT8 && limits::is_symmetric(stored_)) return {};
  return floats_in(*patch_, once("divisors", [&] {
    const Reader values = reader();
    const size_t bits = kernels::bit_width(stored_.type());
    const size_t length = run();
    // LiteRT's kernels for floats count on weights above -128.
    const float lowest = has_blocks ? -INT8_MAX : INT8_MIN;
    std::vector<float> found(channels(), has_blocks ? 0 : 1);
    size_t index = 0;
    stored_.read_in_pieces([&](Bytes piece) {
      const size_t held = std::min(piece.size() * 8 / bits, count() - index);
      for (const float value : values.read(piece, index, held)) {
        float& divisor = found[index++ / length % found.size()];
        divisor = std::max({divisor, value / INT8_MAX, value / lowest});
      }
      return true;
    });
    std::ranges::replace(found, 0.0F, 1.0F);
    if (!has_blocks && std::ranges::max(found) == 1) found.clear();
    return patch_->module().storage.keep(bytes_of(found));
  }));
}

bool QuantizedWeights::fit_int8() const { return block_scales_->empty() && divisors().empty(); }

std::vector<float> QuantizedWeights::int8_scales(const std::vector<float>& divisors) const {
  if (!block_scales_->empty()) return divisors;
  const size_t stated = Quantization(stored_.value()).scales().size();
  std::vector<float> scales = channel_scales(stored_, std::max(stated, divisors.size()));
  for (size_t i = 0; i < divisors.size(); ++i) scales[i] *= divisors[i];
  return scales;
}

Bytes QuantizedWeights::rounded(Reader reader, std::vector<float> divisors) const {
  book(*patch_, count(), 1);
  if (divisors.empty()) divisors = {1};
  return patch_->module().derive(
      {.input = stored_.buffer(),
       .count = count(),
       .input_bits = kernels::bit_width(stored_.type()),
       .output_width = 1,
       .convert = [reader = std::move(reader), divisors = std::move(divisors), length = run()](
                      Bytes from, size_t first, std::span<uint8_t> to) {
         const std::vector<float> values = reader.read(from, first, to.size());
         for (size_t i = 0; i < to.size(); ++i) {
           const float divisor = divisors[(first + i) / length % divisors.size()];
           to[i] = static_cast<uint8_t>(std::lround(values[i] / divisor));
         }
       }});
}

Tensor QuantizedWeights::as_int8() const {
  if (stored_.type() == INT8 && block_scales_->empty() && limits::is_symmetric(stored_))
    return stored_;
  const std::vector<float> by = divisors();
  const std::vector<float> scales = int8_scales(by);
  const Record quantization = Quantization::make(
      patch_->module().storage, scales, Numbers(scales.size()), scales.size() > 1 ? axis_ : 0);
  return patch_->constant({INT8, quantization}, stored_.dims(),
                          once("int8", [&] { return rounded(reader(), by); }));
}

Tensor QuantizedWeights::unpacked() const {
  if (block_scales_->empty()) return patch_->view(as_int8(), stored_.dims(), INT8);
  if (stored_.type() == INT8) return patch_->view(stored_, stored_.dims(), INT8);
  return patch_->constant(INT8, stored_.dims(),
                          once("unpacked", [&] { return rounded({reader().steps, nullptr}, {}); }));
}

Tensor QuantizedWeights::as_floats() const {
  if (block_scales_->empty()) return in_reals(*patch_, stored_);
  return patch_->constant(
      FLOAT32, stored_.dims(), once("reals", [&] {
        book(*patch_, count(), sizeof(float));
        return patch_->module().derive(
            {.input = stored_.buffer(),
             .count = count(),
             .input_bits = kernels::bit_width(stored_.type()),
             .output_width = sizeof(float),
             .convert = [values = reader()](Bytes from, size_t first, std::span<uint8_t> to) {
               const std::vector<float> floats =
                   values.read(from, first, to.size() / sizeof(float));
               std::ranges::copy(bytes_of(floats), to.begin());
             }});
      }));
}

// Kernels take a bias to be in the scale of the products, whatever scale it states.
Tensor QuantizedWeights::rescaled_bias(Tensor bias, float input_scale) const {
  const std::vector<float> by = divisors();
  if (by.empty()) return bias;
  require(bias.type() == INT32 && bias.is_plain_constant() &&
              element_count(bias.shape()) == std::ssize(by),
          "its weights must be rescaled, and its bias is no INT32 constant");
  std::vector<float> scales = int8_scales(by);
  std::vector<int32_t> sums;
  const Bytes old = bias.data();
  for (size_t i = 0; i < by.size(); ++i) {
    scales[i] *= input_scale;
    const double sum = load<int32_t>(&old[i * sizeof(int32_t)]);
    sums.push_back(static_cast<int32_t>(std::lround(sum / by[i])));
  }
  Storage& storage = patch_->module().storage;
  return patch_->constant({INT32, Quantization::make(storage, scales, Numbers(scales.size()))},
                          {std::ssize(sums)}, storage.keep(bytes_of(sums)));
}

Tensor zero_sums(Patch& patch, Tensor x, Tensor weights) {
  const Dim count = weights.dims()[0];
  const BufferId zeros = derived_once(patch, weights, "zeros", 0, [&] {
    return patch.module().storage.keep(bytes_of(Numbers(static_cast<size_t>(count.offset()))));
  });
  return patch.constant({INT64, product_scales(patch, x, weights)}, {count}, zeros);
}

std::vector<float> row_sums(Patch& patch, Tensor weights) {
  return sum_rows(patch, weights, "sums", [](int weight) { return weight; });
}

double heaviest_row(Patch& patch, Tensor weights) {
  return std::ranges::max(
      sum_rows(patch, weights, "magnitudes", [](int weight) { return std::abs(weight); }));
}

std::vector<float> channel_scales(Tensor weights, size_t count) {
  const auto stated = Quantization(weights.value()).scales();
  std::vector<float> scales(stated.begin(), stated.end());
  scales.resize(count, stated.front());
  return scales;
}

}  // namespace shaper::lower
