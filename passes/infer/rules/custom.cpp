// Custom operators: the user's rules, then those of LiteRT and MediaPipe, then TensorFlow's.

#include "passes/infer/rules/custom.h"

#include <algorithm>
#include <bit>

#include "passes/infer/algorithm.h"
#include "passes/infer/custom_options.h"
#include "passes/infer/rule.h"
#include "passes/infer/shapes/window.h"

namespace shaper {
namespace {

using enum TensorType;
using schema::Padding;

bool detection_postprocess(Operation& op) {
  const CustomOptions options(op.node());
  const auto detections = options.integer("max_detections");
  const auto classes = options.integer("max_classes_per_detection");
  if (!detections || !classes) return false;
  const Dim count = Dim(*detections) * *classes;
  op.results({{.shape = Dims{1, count, 4}},
              {.shape = Dims{1, count}},
              {.shape = Dims{1, count}},
              {.shape = Dims{1}}});
  return true;
}

bool audio_spectrogram(Operation& op) {
  const CustomOptions options(op.node());
  const auto window = options.integer("window_size");
  const auto stride = options.integer("stride");
  if (!window || !stride || *window < 1 || *window > max_size) return false;
  const auto [samples, channels] = op.dims<2>(0);
  const Dim frames =
      shapes::Window{.padding = shapes::ExplicitPadding{}, .stride = *stride}.positions(op, samples,
                                                                                        *window);
  const auto fft_length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(*window)));
  op.result({{channels, frames, fft_length / 2 + 1}}, FLOAT32);
  return true;
}

bool mfcc(Operation& op) {
  const auto coefficients = CustomOptions(op.node()).integer("dct_coefficient_count");
  if (!coefficients) return false;
  const auto [channels, frames, bins] = op.dims<3>(0);
  op.result({{channels, frames, *coefficients}}, FLOAT32);
  return true;
}

/// MediaPipe's options are the runtime's own C structs, which start with these fields.
struct RawWindow {
  static constexpr int32_t same = 1;
  static constexpr int32_t valid = 2;
  int32_t padding, stride_w, stride_h, filter_w, filter_h;
};

std::optional<RawWindow> raw_window(const Operation& op, size_t fields) {
  const Bytes bytes = op.node().custom_options;
  if (bytes.size() < fields * sizeof(int32_t)) return std::nullopt;
  RawWindow window{};
  std::memcpy(&window, bytes.data(), fields * sizeof(int32_t));
  return window.padding == RawWindow::same || window.padding == RawWindow::valid
             ? std::optional(window)
             : std::nullopt;
}

bool transposed_convolution_with_bias(Operation& op) {
  const auto window = raw_window(op, 3);
  if (!window) return false;
  const auto [n, h, w, channels] = op.dims<4>(0);
  const auto [filters, kh, kw, filter_channels] = op.dims<4>(1);
  const auto grown = [&](Dim size, Dim filter, Dim stride) {
    op.require(at_least(stride, 1), "a stride must be positive");
    const Dim padding =
        window->padding == RawWindow::same ? max(filter - floor_mod(size - 1, stride) - 1, 0) : 0;
    return stride * (size - 1) + filter - padding;
  };
  op.result({{n, grown(h, kh, window->stride_h), grown(w, kw, window->stride_w), filters}},
            op.computed_type(0));
  return true;
}

bool max_pooling_with_argmax(Operation& op) {
  const auto window = raw_window(op, 5);
  if (!window) return false;
  const auto [n, h, w, channels] = op.dims<4>(0);
  const Padding padding = window->padding == RawWindow::same ? Padding::SAME : Padding::VALID;
  const Dims dims{n, shapes::Window{padding, window->stride_h}.positions(op, h, window->filter_h),
                  shapes::Window{padding, window->stride_w}.positions(op, w, window->filter_w),
                  channels};
  op.result(0, dims, op.computed_type(0));
  op.result(1, dims, op.stored_type(FLOAT32, 1));
  return true;
}

bool max_unpooling(Operation& op) {
  const auto window = raw_window(op, 5);
  if (!window) return false;
  const auto [n, h, w, channels] = op.dims<4>(0);
  // LiteRT has a kernel of the same name, which its integer indices tell from MediaPipe's.
  const auto grown = [&](Dim size, Dim filter, Dim stride) {
    if (op.type(1) != INT32) return size * filter;
    return window->padding == RawWindow::same ? size * stride : (size - 1) * stride + filter;
  };
  op.result({{n, grown(h, window->filter_h, window->stride_h),
              grown(w, window->filter_w, window->stride_w), channels}},
            op.computed_type(0));
  return true;
}

bool bcq_unembedding(Operation& op) {
  op.result({{1, op.dims<2>(0)[1]}}, op.stored_type(INT32));
  return true;
}

bool apply(Operation& op, std::span<const CustomOperator> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &CustomOperator::name);
  return found != table.end() && found->operands == op.operand_count() &&
         (found->results == 0 || found->results == op.result_count()) && found->rule(op);
}

}  // namespace

std::span<const CustomOperator> runtime_operators() {
  static constexpr auto table = std::to_array<CustomOperator>({
      {"AudioSpectrogram", 1, 1, audio_spectrogram},
      {"BCQUnembedding", 5, 1, bcq_unembedding},
      {"Convolution2DTransposeBias", 3, 1, transposed_convolution_with_bias},
      {"MaxPoolingWithArgmax2D", 1, 2, max_pooling_with_argmax},
      {"MaxUnpooling2D", 2, 1, max_unpooling},
      {"Mfcc", 2, 1, mfcc},
      {"TFLite_Detection_PostProcess", 3, 4, detection_postprocess},
  });
  return table;
}

void Algorithm::visit(Op<ops::CUSTOM>& op) {
  const auto& own_rules = op.rule().options().custom_rules;
  if (const auto own = own_rules.find(op.node().custom_name); own != own_rules.end())
    return own->second(op);
  if (apply(op, runtime_operators(), op.node().custom_name)) return;
  if (!apply(op, tensorflow_operators(), tensorflow_name(op.node()))) op.results_from_file();
}

}  // namespace shaper
