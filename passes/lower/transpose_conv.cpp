// TRANSPOSE_CONV as a CONV_2D. Along an axis with the stride s, place q * s + r of the full result
// is the sum over j of input[q - j] * filter[j * s + r]. That is a plain convolution for each phase
// r, so one CONV_2D computes all phases as channels, which are then interleaved and cropped.

#include "passes/lower/cuts.h"
#include "passes/lower/forms.h"
#include "passes/lower/quantized/derived.h"
#include "passes/lower/quantized/weights.h"

namespace shaper::lower {
namespace {

constexpr int64_t longest_stride_in_phases = 64;

struct PhasedAxis {
  int64_t input, filter, stride, result;

  [[nodiscard]] int64_t taps() const { return (filter + stride - 1) / stride; }
  /// How many leading places of the full result are dropped.
  [[nodiscard]] int64_t cropped() const {
    return std::max<int64_t>(((input - 1) * stride) + filter - result, 0) / 2;
  }
  /// How many places each phase needs.
  [[nodiscard]] int64_t steps() const {
    return std::max(input, (cropped() + result + stride - 1) / stride);
  }
  /// The kernel demands that the forward convolution leads back to the input's size.
  [[nodiscard]] bool is_valid(schema::Padding padding) const {
    return std::min({input, filter, stride, result}) > 0 && stride <= longest_stride_in_phases &&
           (result + stride - (padding == schema::Padding::SAME ? 1 : filter)) / stride == input;
  }
  /// The phase and the tap that a place of the old filter goes to.
  [[nodiscard]] std::pair<int64_t, int64_t> place_of(int64_t old) const {
    return {old % stride, taps() - 1 - (old / stride)};
  }
};

/// For a constant whose first axis is repeated, once for each phase.
Encoding phased_encoding(Patch& patch, Tensor constant, int64_t phases) {
  const Quantization quantization(constant.value());
  if (!quantization.is_per_axis()) return constant;
  const size_t filters = quantization.scales().size();
  std::vector<size_t> places(filters * static_cast<size_t>(phases));
  for (size_t i = 0; i < places.size(); ++i) places[i] = i % filters;
  return {constant.type(), quantization.sliced(patch.module().storage, places)};
}

Tensor phased_filter(Patch& patch, Tensor filter, PhasedAxis rows, PhasedAxis columns) {
  const int64_t filters = filter.shape()->front().offset();
  const int64_t depth = filter.shape()->back().offset();
  const int64_t phases = rows.stride * columns.stride;
  const Dims dims{phases * filters, rows.taps(), columns.taps(), depth};
  const auto strides =
      static_cast<size_t>(rows.stride * (longest_stride_in_phases + 1) + columns.stride);
  const BufferId buffer = derived_once(patch, filter, "phases", strides, [&] {
    require(patch.budget().spend_on_copy(filter), over_budget);
    const auto width = static_cast<int64_t>(byte_width(filter.type()));
    const int64_t tap = depth * width;
    const Bytes old = filter.data();
    const auto phased =
        patch.module().storage.allocate(static_cast<size_t>(product(dims).offset() * width));
    const Numbers zeros = Quantization(filter.value()).zero_points();
    std::ranges::fill(phased, static_cast<uint8_t>(zeros.empty() ? 0 : zeros[0]));
    for (int64_t at = 0; at < filters * rows.filter * columns.filter; ++at) {
      const auto [column_phase, column] = columns.place_of(at % columns.filter);
      const auto [row_phase, row] = rows.place_of(at / columns.filter % rows.filter);
      const int64_t channel = (((row_phase * columns.stride) + column_phase) * filters) +
                              (at / columns.filter / rows.filter);
      const int64_t to = (((channel * rows.taps()) + row) * columns.taps()) + column;
      std::copy_n(old.begin() + (at * tap), tap, phased.begin() + (to * tap));
    }
    return Bytes(phased);
  });
  return patch.constant(phased_encoding(patch, filter, phases), dims, buffer);
}

/// Null for a quantised layer without one.
Tensor phased_bias(Patch& patch, Operator op, int64_t phases) {
  const Tensor bias = op[Role::bias];
  const int64_t count = op[Role::filter].dims()[0].offset() * phases;
  if (!bias) {
    return op.result().is_float()
               ? patch.floats({count}, std::vector<float>(static_cast<size_t>(count)))
               : bias;
  }
  const Bytes once = bias.data();
  std::vector<uint8_t> all;
  for (int64_t phase = 0; phase < phases; ++phase) all.insert(all.end(), once.begin(), once.end());
  return patch.constant(phased_encoding(patch, bias, phases), {count},
                        patch.module().storage.keep(bytes_of(all)));
}

Tensor interleaved_phases(Patch& patch, Tensor phases, PhasedAxis rows, PhasedAxis columns,
                          int64_t filters) {
  using enum OpCode;
  if (rows.stride * columns.stride == 1) return phases;
  if (rows.stride == columns.stride && objector(patch).has(DEPTH_TO_SPACE, phases.type())) {
    return patch.op(
        DEPTH_TO_SPACE, {phases},
        patch.make(schema::CreateDepthToSpaceOptions, static_cast<int32_t>(rows.stride)), phases);
  }
  const Tensor split =
      patch.reshape_by(phases, Numbers{-1, columns.steps(), rows.stride, columns.stride * filters});
  return patch.reshape_by(
      patch.transpose_by(split, Order{0, 2, 1, 3}),
      Numbers{-1, rows.steps() * rows.stride, columns.steps() * columns.stride, filters});
}

void convolve_phases(Patch& patch, Operator op, Tensor filter) {
  using enum OpCode;
  Tensor image = op[Role::input];
  const Tensor bias = op[Role::bias];
  const auto is_filled_constant = [](Tensor each) {
    return each.is_plain_constant() && element_count(each.shape()) != 0;
  };
  const Dims from = image.dims();
  const Dims to = op.result().dims();
  if (!is_filled_constant(filter) || (bias && !is_filled_constant(bias)) || from.size() != 4 ||
      to.size() != 4 || from[0] != to[0])
    return;
  const auto& options = op.options<schema::TransposeConvOptions>();
  const auto axis_at = [&](size_t axis, int64_t stride) {
    return PhasedAxis{from[axis].number().value_or(0), (*filter.shape())[axis].offset(), stride,
                      to[axis].number().value_or(0)};
  };
  const PhasedAxis rows = axis_at(1, options.stride_h());
  const PhasedAxis columns = axis_at(2, options.stride_w());
  if (!rows.is_valid(options.padding()) || !columns.is_valid(options.padding())) return;

  image = padded(patch, image,
                 {0, 0, rows.taps() - 1, rows.steps() - rows.input, columns.taps() - 1,
                  columns.steps() - columns.input, 0, 0});
  const int64_t filters = filter.shape()->front().offset();
  const std::vector operands{image, phased_filter(patch, filter, rows, columns),
                             phased_bias(patch, op, rows.stride * columns.stride)};
  const Tensor phases = patch.op(CONV_2D, operands,
                                 patch.make(schema::CreateConv2DOptions, schema::Padding::VALID, 1,
                                            1, op.activation(), 1, 1, TensorType::FLOAT32),
                                 op.result());
  image = interleaved_phases(patch, phases, rows, columns, filters);
  image = patch.slice(image, 1, rows.cropped(), rows.result);
  image = patch.slice(image, 2, columns.cropped(), columns.result);
  patch.replace(op.result(), image);
}

}  // namespace

// Without padding nothing is cropped, and a SLICE can do that.
void uncropped_transpose_conv(Patch& patch, Operator op) {
  const auto& options = op.options<schema::TransposeConvOptions>();
  const Dims from = op[Role::input].dims();
  const Dims filter = op[Role::filter].dims();
  const Dims to = op.result().dims();
  if (lacks_kernel(patch) || options.padding() != schema::Padding::SAME || from.size() != 4 ||
      filter.size() != 4 || to.size() != 4)
    return;
  Dims whole = to;
  shapes::Cuts cuts{{.count = to[0]}, {}, {}, {.count = to[3]}};
  for (const size_t axis : {size_t{1}, size_t{2}}) {
    const PhasedAxis along{require_number(from[axis]), require_number(filter[axis]),
                           axis == 1 ? options.stride_h() : options.stride_w(),
                           require_number(to[axis])};
    require(along.is_valid(options.padding()));
    whole[axis] = (along.input - 1) * along.stride + std::max(along.filter, along.stride);
    cuts[axis] = {.start = along.cropped(), .count = along.result};
  }
  Tensors operands = op.operands();
  operands[op.slot(Role::output_shape)] = patch.list(whole);
  const auto valid = static_cast<int64_t>(schema::Padding::VALID);
  const Tensor image = patch.copy(op, operands, patch.with_option(op, "padding", valid)).front();
  patch.replace(op.result(), whole == to ? image : sliced(patch, image, cuts));
}

void transpose_conv(Patch& patch, Operator op) {
  const auto is_float = [](Tensor each) { return !each || each.is_float(); };
  if (std::ranges::all_of(std::array{op[Role::input], op[Role::filter], op[Role::bias]}, is_float))
    convolve_phases(patch, op, op[Role::filter]);
}

void quantized_transpose_conv(Patch& patch, Operator op) {
  if (!is_for_runtime(patch)) return;
  const QuantizedWeights weights(patch, op);
  const Tensor filter = op[Role::filter];
  if (op[Role::input].type() == TensorType::UINT8 && Quantization(filter.value()).is_per_tensor())
    return convolve_phases(patch, op, filter);
  if (weights.fit_int8()) convolve_phases(patch, op, weights.as_int8());
}

}  // namespace shaper::lower
