// Custom operators: the user's rules, then those of LiteRT and MediaPipe, then TensorFlow's.

#include "passes/infer/rules/custom.h"
#include "passes/infer/raw_window.h"

#include <algorithm>
#include <bit>

#include "passes/infer/algorithm.h"
#include "passes/infer/custom_options.h"
#include "passes/infer/rule.h"
#include "passes/infer/rules/kernel_checks.h"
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
  enum Operand : uint8_t { encodings, scores, anchors };
  const Dim boxes = op.dim(encodings, 1);
  check_shape(op, encodings, {1, boxes, Dim::unknown()});
  check_shape(op, scores, {1, boxes, Dim::unknown()});
  check_shape(op, anchors, unknown_dims(2));
  check_size(op, at_least(op.dim(encodings, -1), 4), "a box must have four coordinates");
  check_size(op, at_least(element_count(op.shape(anchors)), boxes * 4),
             "each box must have an anchor");
  if (const auto named = options.integer("num_classes")) {
    constexpr auto why = "there must be a score for each class, and at most one for the background";
    check_size(op, at_least(op.dim(scores, -1), *named), why);
    check_size(op, at_most(op.dim(scores, -1), Dim(*named) + 1), why);
  }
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
  check_element_count(op, 1, 1);
  op.result({{channels, frames, *coefficients}}, FLOAT32);
  return true;
}

bool audio_microfrontend(Operation& op) {
  const CustomOptions options(op.node());
  const auto number = [&](std::string_view name) { return Dim(options.integer(name).value_or(0)); };
  const auto samples_in = [&](std::string_view milliseconds) {
    return floor_div(number(milliseconds) * number("sample_rate"), 1000);
  };
  const Dim step = samples_in("window_step");
  if (!proven(at_least(min(step, number("frame_stride")), 1))) return false;
  const shapes::Window window{.padding = shapes::ExplicitPadding{},
                              .stride = step * number("frame_stride")};
  op.result({{window.positions(op, op.dims<1>(0)[0], samples_in("window_size")),
              number("num_channels") * (number("left_context") + number("right_context") + 1)}},
            options.flag("out_float") ? FLOAT32 : INT32);
  return true;
}

bool hadamard_rotation(Operation& op) {
  if (const auto size = CustomOptions(op.node()).integer("hadamard_size"); size && *size > 0)
    check_size(op, divides(*size, op.dim(0, -1)), "the last axis must fill whole rotations");
  op.result(op.shape(0), op.type(0));
  return true;
}

bool scaled_dot_product_attention(Operation& op) {
  enum Operand : uint8_t { query, key, value, mask };
  const auto [batch, tokens, heads, depth] = op.dims<4>(query);
  const auto [key_batch, entries, groups, key_depth] = op.dims<4>(key);
  const Dim value_depth = op.dims<4>(value)[3];
  check_size(op, stretches_to(key_batch, batch), "the keys must have the query's batch");
  check_size(op, equal(depth, key_depth), "the keys must have the query's depth");
  check_size(op, divides(groups, heads), "each key head must serve equally many query heads");
  check_shape(op, value, {key_batch, entries, groups, value_depth});
  const Dims scores{batch, heads, tokens, entries};
  const Dims masked = op.dims(mask, scores.size());
  for (size_t axis = 0; axis < scores.size(); ++axis)
    check_size(op, stretches_to(masked[axis], scores[axis]), "the mask must fit the scores");
  op.result({{batch, tokens, heads, value_depth}}, op.type(query));
  return true;
}

/// Checks new keys, the values after them, and their positions. Returns the keys' sizes.
Dims cache_update(Operation& op, size_t positions, size_t keys) {
  Dims sizes = op.dims(keys, 4);
  check_size(op, equal(sizes[0], 1), "the batch must be 1");
  check_shape(op, keys + 1, sizes);
  check_shape(op, positions, {sizes[1]});
  return sizes;
}

bool update_kv_cache(Operation& op) {
  constexpr int64_t usual_entries = 2048;
  const int64_t entries = CustomOptions(op.node()).integer("kv_cache_max").value_or(0);
  Dims cache = cache_update(op, 0, 1);
  cache[1] = entries > 0 ? entries : usual_entries;
  op.results({{.shape = cache}, {.shape = cache}});
  return true;
}

bool update_external_kv_cache(Operation& op) {
  enum Operand : uint8_t { key_cache, value_cache, positions, keys };
  const Dims cache = op.dims(key_cache, 4);
  const Dims update = cache_update(op, positions, keys);
  check_shape(op, value_cache, cache);
  check_size(op, equal(update[2] * update[3], cache[2] * cache[3]),
             "a new entry must be as large as one of the cache");
  op.results({{.shape = cache}, {.shape = cache}});
  return true;
}

bool numeric_verify(Operation& op) {
  check_element_count(op, 1, element_count(op.shape(0)));
  op.result(op.shape(0), FLOAT32);
  return true;
}

bool table_lookup(Operation& op) {
  if (op.type(0) != INT8 && op.type(0) != INT16) return false;
  check_shape(op, 1, {op.type(0) == INT8 ? 256 : 513});
  op.result(op.shape(0), op.type(0));
  return true;
}

bool dense_image_warp(Operation& op) {
  const auto [n, h, w, channels] = op.dims<4>(0);
  check_shape(op, 1, {n, h, w, 2});
  for (const Dim size : {h, w})
    check_size(op, at_least(size, 2), "the image must be at least 2 by 2");
  op.result({{n, h, w, channels}}, op.type(0));
  return true;
}

bool inverse_rfft2d(Operation& op) {
  const Shape& input = op.shape(0);
  if (input && input->size() < 2) return false;
  const Dims lengths = op.integers(1, 2);
  op.result(input ? Shape(part(*input, 0, input->size() - 2) + lengths) : unranked, FLOAT32);
  return true;
}

bool sequence_gru(Operation& op) {
  enum Operand : uint8_t { input, state, gate_weights, gate_bias, weights, bias };
  const auto [steps, batch, depth] = op.dims<3>(input);
  const Dim units = op.dims<2>(state)[1];
  check_shape(op, state, {batch, units});
  check_shape(op, gate_weights, {units * 2, depth + units});
  check_shape(op, gate_bias, {units * 2});
  check_shape(op, weights, {units, depth + units});
  check_shape(op, bias, {units});
  op.results({{.shape = Dims{steps, batch, units}}, {.shape = op.shape(state)}});
  return true;
}

/// The linear attention of Qwen3.5, which LiteRT-LM has a kernel for.
bool gated_delta_update(Operation& op) {
  enum Operand : uint8_t { queries, keys, values, rates, gates, state };
  const auto [batch, key_heads, steps, depth] = op.dims<4>(queries);
  const Dim heads = op.dims<4>(values)[1];
  const Dim width = op.dims<4>(values)[3];
  check_shape(op, keys, {batch, key_heads, steps, depth});
  check_shape(op, values, {batch, heads, steps, width});
  check_shape(op, rates, {batch, heads, steps});
  check_shape(op, gates, {batch, heads, steps});
  check_shape(op, state, {batch, heads, depth, width});
  op.result(0, Dims{batch, heads, steps, width}, op.type(queries));
  op.result(1, op.shape(state), op.stored_type(FLOAT32, 1));
  return true;
}

bool transposed_convolution_with_bias(Operation& op) {
  const auto window = raw_window(op.node().custom_options, 3);
  if (!window) return false;
  const auto [n, h, w, channels] = op.dims<4>(0);
  const auto [filters, kh, kw, filter_channels] = op.dims<4>(1);
  check_size(op, equal(channels, filter_channels), "the input's channels must be the filter's");
  check_element_count(op, 2, filters);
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
  const auto window = raw_window(op.node().custom_options, 5);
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
  const auto window = raw_window(op.node().custom_options, 5);
  if (!window) return false;
  const auto [n, h, w, channels] = op.dims<4>(0);
  check_shape(op, 1, {n, h, w, channels});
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
      {"AudioMicrofrontend", 1, 1, audio_microfrontend},
      {"AudioSpectrogram", 1, 1, audio_spectrogram},
      {"BCQUnembedding", 5, 1, bcq_unembedding},
      {"Convolution2DTransposeBias", 3, 1, transposed_convolution_with_bias},
      {"DenseImageWarp", 2, 1, dense_image_warp},
      {"Irfft2d", 2, 1, inverse_rfft2d},
      {"MaxPoolingWithArgmax2D", 1, 2, max_pooling_with_argmax},
      {"MaxUnpooling2D", 2, 1, max_unpooling},
      {"Mfcc", 2, 1, mfcc},
      {"NumericVerify", 2, 1, numeric_verify},
      {"TFLite_Detection_PostProcess", 3, 4, detection_postprocess},
      {"Table", 2, 1, table_lookup},
      {"UNIDIRECTIONAL_SEQUENCE_GRU", 6, 2, sequence_gru},
      {"aeq.hadamard_rotation", 1, 1, hadamard_rotation},
      {"gated_delta_update", 6, 2, gated_delta_update},
      {"odml.scaled_dot_product_attention", 4, 1, scaled_dot_product_attention},
      {"odml.update_external_kv_cache", 5, 2, update_external_kv_cache},
      {"odml.update_kv_cache", 3, 2, update_kv_cache},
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
