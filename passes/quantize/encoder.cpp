#include "passes/quantize/encoder.h"

#include <cmath>
#include <numeric>

#include "ir/support/parallel.h"
#include "ir/tensor/quantization.h"
#include "passes/evaluate/eigen.h"
#include "passes/evaluate/kernels.h"
#include "passes/quantize/row_coder.h"

namespace shaper::quantize {
namespace {

constexpr float largest_half = 65504;
/// With less than these, the weights or their scales have sunk below what FLOAT16 holds.
constexpr double least_half_decibels = 50;
constexpr double least_block_decibels = 15;
/// XNNPACK takes only normal scales, and multiplies them by those of the inputs.
constexpr float least_scale = 0x1p-60F;
/// So many rows, evenly spread, tell enough of the others.
constexpr size_t most_rows_sampled = 1024;
constexpr size_t most_rows_measured = 256;

bool is_depthwise(const Weights& weights) {
  return weights.layers[0].kind == Layer::Kind::depthwise;
}

/// For the small filters of a depthwise layer, whose rows lie along the last axis.
Bytes transposed_matrix(Module& module, Bytes matrix, size_t columns, size_t width) {
  module.source->will_read(matrix);
  const std::span<uint8_t> result = module.storage.allocate(matrix.size());
  const size_t rows = matrix.size() / width / columns;
  for (size_t i = 0; i < rows * columns; ++i)
    std::memcpy(&result[(i % columns * rows + i / columns) * width], &matrix[i * width], width);
  return result;
}

/// The weights as FLOAT32, row by row.
class RealRows {
 public:
  RealRows(Module& module, const Weights& weights)
      : module_(module),
        weights_(weights),
        count_(row_count(weights)),
        length_(weights.count() / count_),
        data_(weights.stored.is_float() ? weights.stored.buffer()
                                        : kernels::dequantized(module, weights.stored)) {
    if (is_depthwise(weights)) data_ = transposed_matrix(module, data_, count_, sizeof(float));
  }

  [[nodiscard]] Bytes data() const { return data_; }
  [[nodiscard]] size_t count() const { return count_; }
  [[nodiscard]] size_t length() const { return length_; }

  /// Loads every `stride`th row into a coder, and calls `visit(coder, row, largest magnitude)`. One
  /// thread visits `per_part` of them in order; by default, few.
  void for_each(const RowFormat& format, size_t stride, const auto& visit,
                size_t per_part = 0) const {
    constexpr size_t bytes_per_piece = size_t{1} << 18U;
    const size_t per_piece = std::max<size_t>(bytes_per_piece / row_bytes(), 1);
    if (per_part == 0) per_part = per_piece;
    const size_t visited = (count_ + stride - 1) / stride;
    in_parallel((visited + per_part - 1) / per_part, visited * row_bytes(), [&](size_t part) {
      RowCoder coder(format);
      std::vector<uint8_t> scratch;
      const size_t end = std::min(visited, (part + 1) * per_part);
      const size_t together = stride == 1 ? per_piece : 1;
      for (size_t first = part * per_part; first < end; first += together) {
        const size_t rows = std::min(together, end - first);
        const Bytes piece = module_.source->peek(
            data_.subspan(first * stride * row_bytes(), rows * row_bytes()), scratch);
        for (size_t i = 0; i < rows; ++i)
          visit(coder, (first + i) * stride, checked(coder.load(piece.subspan(i * row_bytes()))));
      }
    });
  }

  [[nodiscard]] size_t stride_for(size_t most) const { return (count_ + most - 1) / most; }

 private:
  [[nodiscard]] size_t row_bytes() const { return length() * sizeof(float); }
  [[nodiscard]] float checked(float magnitude) const {
    if (std::isfinite(magnitude)) return magnitude;
    fail_at(locus_of(module_, weights_.stored.ref()),
            "{} holds weights that are not finite, which cannot be quantised\n"
            "  hint: check the training or the conversion; --quantize_skip leaves them as they are",
            describe(module_, weights_.stored.ref()));
  }

  Module& module_;
  const Weights& weights_;
  size_t count_;
  size_t length_;
  Bytes data_;
};

/// A list by input channel, once for each tap of a row.
std::vector<float> along_row(const std::vector<float>& by_channel, size_t length) {
  std::vector<float> row;
  while (!by_channel.empty() && row.size() < length)
    row.insert(row.end(), by_channel.begin(), by_channel.end());
  return row;
}

RowFormat format_of(const Weights& weights, Form form, const Recipe& recipe) {
  using enum Layer::Kind;
  RowFormat format{.length = weights.count() / row_count(weights),
                   .has_blocks = form == Form::blocks};
  format.is_summed = weights.are_read_by(convolution) || weights.are_read_by(depthwise) ||
                     weights.are_read_by(dense);
  // A stride has each result of a transposed convolution see only some of the taps.
  if (weights.layers[0].op.is(OpCode::CONV_2D)) format.taps = format.length / weights.channels();
  format.factors = recipe.balance;
  for (float& factor : format.factors) factor = 1 / factor;
  return format;
}

/// The weights against their errors, in a sample of the rows.
class ErrorMeter {
 public:
  explicit ErrorMeter(const RealRows& rows) : stride_(rows.stride_for(most_rows_measured)) {}

  [[nodiscard]] size_t stride() const { return stride_; }
  /// Threads may add different rows at once.
  void add(size_t row, std::span<const float> weights, std::span<const float> errors) {
    signals_[row / stride_] = dot(weights, weights);
    noises_[row / stride_] = dot(errors, errors);
  }
  [[nodiscard]] double decibels() const {
    const auto sum = [](const auto& list) {
      return std::accumulate(list.begin(), list.end(), 0.0);
    };
    return sum(noises_) == 0 ? INFINITY : 10 * std::log10(sum(signals_) / sum(noises_));
  }

 private:
  size_t stride_;
  std::array<float, most_rows_measured> signals_{};
  std::array<float, most_rows_measured> noises_{};
};

class Encoder {
 public:
  Encoder(Module& module, const Weights& weights, Form form, const Recipe& recipe)
      : module_(module),
        weights_(weights),
        recipe_(recipe),
        rows_(module, weights),
        format_(format_of(weights, form, recipe)),
        made_{.form = form} {}

  std::optional<Encoded> run() {
    if (!find_scales()) return std::nullopt;
    measure();
    if (format_.has_blocks && made_.decibels < least_block_decibels) return std::nullopt;
    if (!recipe_.means.empty()) find_mean_errors();
    made_.scales = scales_.floats;
    made_.block_scales = scales_.halves;
    made_.data = derive();
    if (is_depthwise(weights_))
      made_.data = transposed_matrix(module_, made_.data, rows_.length(), 1);
    return std::move(made_);
  }

 private:
  bool find_scales() {
    std::vector<std::vector<float>> shifts;
    for (std::vector<float> shift : recipe_.shifts) {
      for (size_t i = 0; i < recipe_.balance.size(); ++i) shift[i] *= recipe_.balance[i];
      shifts.push_back(std::move(shift));
      made_.products.emplace_back(rows_.count());
    }
    const std::vector<float> importance =
        format_.has_blocks ? clipping_weights() : std::vector<float>{};
    const size_t per_row = format_.scales() * sizeof(uint16_t);
    const std::span halves =
        module_.storage.allocate(format_.has_blocks ? rows_.count() * per_row : 0);
    std::vector<float> peaks(rows_.count());
    rows_.for_each(format_, 1, [&](RowCoder& coder, size_t row, float peak) {
      peaks[row] = peak;
      for (size_t i = 0; i < shifts.size(); ++i)
        made_.products[i][row] = dot(coder.weights(), shifts[i]);
      if (!format_.has_blocks || peak > largest_half) return;
      to_halves(bytes_of(coder.find_block_scales(importance)),
                halves.subspan(row * per_row, per_row));
    });
    scales_.halves = halves;
    if (format_.has_blocks) return std::ranges::max(peaks) <= largest_half;
    for (size_t row = 0; row < peaks.size(); ++row) {
      const float least = recipe_.least_scales.empty() ? 0 : recipe_.least_scales[row];
      peaks[row] = std::max({peaks[row] / 127, least, least_scale});
    }
    scales_.floats = made_.form == Form::one_scale ? std::vector{std::ranges::max(peaks)} : peaks;
    return true;
  }

  /// How much the error of each weight counts; none if no weight may be clipped. A table's largest
  /// weights meet the largest inputs, so there it takes samples to know which may.
  [[nodiscard]] std::vector<float> clipping_weights() const {
    std::vector<float> all = recipe_.mean_squares;
    if (all.empty())
      return std::vector<float>(weights_.are_read_by(Layer::Kind::lookup) ? 0 : format_.length, 1);
    // A channel that the samples left quiet may not stay so.
    const float least =
        std::accumulate(all.begin(), all.end(), 0.0F) / static_cast<float>(all.size()) / 10;
    for (float& each : all) each += least;
    return all;
  }

  /// Calls `visit(weights, errors, row)`.
  void for_each_rounded(size_t stride, const auto& visit) const {
    rows_.for_each(format_, stride, [&](RowCoder& coder, size_t row, float /*peak*/) {
      coder.round(scales_, row);
      visit(coder.weights(), coder.errors(), row);
    });
  }

  void measure() {
    ErrorMeter meter(rows_);
    for_each_rounded(meter.stride(), [&](auto weights, auto errors, size_t row) {
      meter.add(row, weights, errors);
    });
    made_.decibels = meter.decibels();
  }

  void find_mean_errors() {
    const std::vector<float> means = along_row(recipe_.means, format_.length);
    made_.mean_errors.resize(rows_.count());
    for_each_rounded(1, [&](auto /*weights*/, auto errors, size_t row) {
      made_.mean_errors[row] = dot(errors, means);
    });
  }

  Bytes derive() {
    const auto convert = [format = format_, all = std::move(scales_)](Bytes from, size_t first,
                                                                      std::span<uint8_t> to) {
      RowCoder coder(format);
      for (size_t i = 0; i < to.size() / format.bytes(); ++i) {
        coder.load(from.subspan(i * format.length * sizeof(float)));
        coder.round(all, first + i);
        coder.store(to.subspan(i * format.bytes(), format.bytes()));
      }
    };
    return module_.derive({.input = rows_.data(),
                           .count = rows_.count(),
                           .input_bits = format_.length * 8 * sizeof(float),
                           .output_width = format_.bytes(),
                           .convert = convert});
  }

  Module& module_;
  const Weights& weights_;
  const Recipe& recipe_;
  RealRows rows_;
  RowFormat format_;
  RowScales scales_;
  Encoded made_;
};

std::optional<Encoded> encode_halves(Module& module, const Weights& weights) {
  const RealRows rows(module, weights);
  ErrorMeter meter(rows);
  std::vector<float> peaks(rows.count());
  rows.for_each({.length = rows.length()}, 1, [&](const RowCoder& coder, size_t row, float peak) {
    peaks[row] = peak;
    if (row % meter.stride() != 0) return;
    // Rounding to FLOAT16 is alike all along a row.
    const std::span some = coder.weights().first(std::min<size_t>(rows.length(), 256));
    std::vector<float> errors;
    for (const float weight : some)
      errors.push_back(kernels::from_half(kernels::to_half(weight)) - weight);
    meter.add(row, some, errors);
  });
  if (std::ranges::max(peaks) > largest_half || meter.decibels() < least_half_decibels)
    return std::nullopt;
  const Bytes halves =
      module.derive({.input = weights.stored.buffer(),
                     .count = weights.count(),
                     .input_bits = 8 * sizeof(float),
                     .output_width = sizeof(uint16_t),
                     .convert = [](Bytes from, size_t /*first*/, std::span<uint8_t> to) {
                       to_halves(from, to);
                     }});
  return Encoded{.form = Form::halves, .data = halves, .decibels = meter.decibels()};
}

Record extras_for(Storage& storage, const Weights& weights, const std::vector<float>& scales) {
  if (scales.empty()) return {};
  const size_t axis = is_depthwise(weights) && scales.size() > 1 ? 3 : 0;
  return Quantization::make(storage, scales, std::vector<int64_t>(scales.size()), axis);
}

size_t scale_count(Form form, const Weights& weights) {
  if (form == Form::rows) return row_count(weights);
  return form == Form::one_scale ? 1 : 0;
}

}  // namespace

TensorType type_of(Form form) {
  if (form == Form::unchanged) return TensorType::FLOAT32;
  if (form == Form::halves) return TensorType::FLOAT16;
  return form == Form::blocks ? TensorType::INT4 : TensorType::INT8;
}

size_t row_count(const Weights& weights) {
  if (is_depthwise(weights)) return weights.channels();
  const bool is_filter = weights.layers[0].kind == Layer::Kind::convolution;
  return is_filter ? static_cast<size_t>(weights.stored.dims()[0].offset())
                   : weights.count() / weights.channels();
}

uint64_t bytes_in(Form form, const Weights& weights) {
  if (form == Form::unchanged)
    return weights.stored.buffer().size() + Quantization(weights.stored.value()).scale_bytes();
  if (form == Form::blocks)
    return weights.count() / 2 + weights.count() / block_size * sizeof(uint16_t);
  return weights.count() * byte_width(type_of(form)) +
         Quantization::bytes_per_scale * scale_count(form, weights);
}

std::optional<Encoded> encode(Module& module, const Weights& weights, Form form,
                              const Recipe& recipe) {
  if (form == Form::halves) return encode_halves(module, weights);
  std::optional<Encoded> made = Encoder(module, weights, form, recipe).run();
  if (made) made->extras = extras_for(module.storage, weights, made->scales);
  return made;
}

Encoded placeholder(Module& module, const Weights& weights, Form form) {
  const Bytes any = weights.stored.buffer();
  const size_t count = weights.count();
  if (form == Form::blocks) {
    return {.form = form,
            .data = any.first(count / 2),
            .block_scales = any.first(count / block_size * sizeof(uint16_t))};
  }
  const std::vector<float> scales(scale_count(form, weights), 1);
  return {.form = form,
          .data = any.first(count * byte_width(type_of(form))),
          .extras = extras_for(module.storage, weights, scales)};
}

std::vector<float> column_energies(Module& module, const Weights& weights) {
  const RealRows rows(module, weights);
  const size_t stride = rows.stride_for(most_rows_sampled);
  const size_t channels = weights.channels();
  // Each part has sums of its own, so that the order of additions does not depend on the threads.
  constexpr size_t per_part = most_rows_sampled / 8;
  const size_t span = stride * per_part;
  std::vector parts((rows.count() + span - 1) / span, std::vector<float>(channels));
  const auto add_row = [&](const RowCoder& coder, size_t row, float /*peak*/) {
    const float energy = dot(coder.weights(), coder.weights());
    if (std::isnormal(energy)) add_squares(coder.weights(), 1 / energy, parts[row / span]);
  };
  rows.for_each({.length = rows.length()}, stride, add_row, per_part);
  std::vector<float> sums(channels);
  for (const std::vector<float>& part : parts)
    std::ranges::transform(sums, part, sums.begin(), std::plus());
  return sums;
}

}  // namespace shaper::quantize
