// Forms of convolutions that a target lacks.

#include <numeric>

#include "ir/tensor/quantization.h"
#include "passes/edit/size_arithmetic.h"
#include "passes/infer/raw_window.h"
#include "passes/lower/lowering.h"
#include "passes/lower/speller.h"
#include "passes/target/operator_tests.h"

namespace shaper {
namespace {

constexpr int64_t most_groups_split = 64;
constexpr int64_t most_biases_made = 1 << 20;

/// Whether `rows_of_constant` can divide it. An omitted tensor stays so.
bool has_separable_rows(Tensor tensor) {
  const Quantization quantization(tensor.value());
  return !tensor ||
         (tensor.is_plain_constant() && byte_width(tensor.type()) > 0 && !tensor.shape()->empty() &&
          (quantization.is_uniform() || (quantization.is_per_axis() && quantization.axis() == 0)));
}

/// Part number `index` of `parts` equal ones along the first axis. It views the same data.
Tensor rows_of_constant(Editor& editor, Tensor whole, int64_t index, int64_t parts) {
  if (!whole) return whole;
  Dims dims = *whole.shape();
  dims[0] = dims[0].offset() / parts;
  const size_t bytes = static_cast<size_t>(product(dims).offset()) * byte_width(whole.type());
  const Tensor part = editor.constant(
      whole.type(), dims, whole.buffer().subspan(static_cast<size_t>(index) * bytes, bytes), whole);
  if (Quantization(whole.value()).is_per_axis()) {
    std::vector<size_t> places(static_cast<size_t>(dims[0].offset()));
    std::iota(places.begin(), places.end(), static_cast<size_t>(index) * places.size());
    editor.module()[part.ref()].extras =
        Quantization(whole.value()).sliced(editor.module().storage, places);
  }
  return part;
}

bool become_depthwise(Editor& editor, Operator op, int64_t multiplier) {
  const std::vector<size_t> filters_last{3, 1, 2, 0};
  if (!editor.can_transpose(op[Role::filter], filters_last)) return false;
  const auto& old = op.options<schema::Conv2DOptions>();
  std::vector<Tensor> operands = op.operands();
  operands[op.slot(Role::filter)] = editor.transposed(op[Role::filter], filters_last);
  editor.become(
      op, OpCode::DEPTHWISE_CONV_2D, operands,
      editor.make(schema::CreateDepthwiseConv2DOptions, old.padding(), old.stride_w(),
                  old.stride_h(), static_cast<int32_t>(multiplier), old.fused_activation_function(),
                  old.dilation_w_factor(), old.dilation_h_factor()));
  return true;
}

}  // namespace

bool lower_grouped_conv(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  using enum OpCode;
  Speller s(editor, op);
  const Tensor input = op[Role::input];
  const Tensor filter = op[Role::filter];
  Dims group = input.shape().value_or(Dims{});
  const auto taps = to_numbers(filter.shape().value_or(Dims{}));
  if (group.size() != 4 || !taps || taps->size() != 4 || taps->back() < 1) return false;
  const int64_t depth = taps->back();
  const int64_t groups = std::exchange(group[3], depth).number().value_or(0) / depth;
  if (groups < 2 || taps->front() % groups != 0 || !s.is_helped_by({.shapes = {{input, group}}}))
    return false;
  if (depth == 1 && input.type() == filter.type() && s.has({DEPTHWISE_CONV_2D}, input.type()) &&
      become_depthwise(editor, op, taps->front() / groups))
    return true;

  if (groups > most_groups_split || !has_separable_rows(filter) ||
      !has_separable_rows(op[Role::bias]) || !s.has({SLICE, CONCATENATION}, input.type()))
    return false;
  std::vector<Tensor> parts;
  for (int64_t index = 0; index < groups; ++index) {
    std::vector operands{s.slice(input, 3, index * depth, depth),
                         rows_of_constant(editor, filter, index, groups),
                         rows_of_constant(editor, op[Role::bias], index, groups)};
    operands.resize(op.node().operands.size());
    parts.push_back(editor.add(CONV_2D, operands, op.node().options, op.result()));
  }
  return s.finish(s.join(parts, 3));
}

// A quantised bias has the scale of the products that it is added to.
bool lower_missing_bias(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  Speller s(editor, op);
  const Tensor input = op[Role::input];
  const Tensor filter = op.operand(1);
  const Dims result = op.result().shape().value_or(Dims{});
  const Quantization of_input(input.value());
  const Quantization of_filter(filter.value());
  const bool is_quantized = when::has_type(input, {TensorType::INT8, TensorType::UINT8}) &&
                            of_input.is_per_tensor() && !of_filter.scales().empty();
  if (op[Role::bias] || result.empty() || !(input.is_float() || is_quantized)) return false;
  const int64_t count = result.back().number().value_or(0);
  if (count < 1 || count > most_biases_made ||
      !s.is_helped_by({.operands = {input, filter, filter}}))
    return false;
  Storage& storage = editor.module().storage;
  const std::vector<int32_t> zeros(static_cast<size_t>(count));
  const Tensor bias = editor.constant(is_quantized ? TensorType::INT32 : TensorType::FLOAT32,
                                      {count}, storage.keep(bytes_of(zeros)));
  if (is_quantized) {
    std::vector<float> scales(of_filter.scales().begin(), of_filter.scales().end());
    for (float& scale : scales) scale *= of_input.scales()[0];
    const std::vector<int64_t> zero_points(scales.size());
    editor.module()[bias.ref()].extras = s.encoding(scales, zero_points);
  }
  editor.become(op, op.code(), {input, filter, bias}, op.node().options);
  return true;
}

// Not for a quantised one, as nothing gives the range of the sums without the bias.
bool lower_transpose_conv_bias(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  using enum OpCode;
  Speller s(editor, op);
  const Tensor bias = op[Role::bias];
  if (!bias.is_float() || !op.result().is_float() || s.lacks_kernel() || !s.has({ADD}))
    return false;
  const std::vector operands{op[Role::output_shape], op[Role::filter], op[Role::input]};
  const Record plain = editor.with_option(op, "fused_activation_function", 0);
  if (!s.is_helped_by({.options = plain, .operands = operands})) return false;
  const Tensor sums = s(TRANSPOSE_CONV, operands, plain);
  editor.become(op, ADD, {sums, bias},
                editor.make(schema::CreateAddOptions, op.activation(), true));
  return true;
}

// MediaPipe's kernel crops the full result as TRANSPOSE_CONV does for a result of that size.
bool lower_mediapipe_transpose_conv(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  if (op.node().custom_name != "Convolution2DTransposeBias") return false;
  const Speller s(editor, op);
  const auto window = raw_window(op.node().custom_options, 3);
  const Tensor input = op.operand(0);
  const Shape result = op.result().shape();
  if (!window || op.node().operands.size() != 3 || op.node().results.size() != 1 ||
      !input.is_float() || !input.shape() || !result ||
      !(s.has({OpCode::TRANSPOSE_CONV}) || !s.target().is_delegate()))
    return false;
  SizeArithmetic sizes(editor);
  sizes.offer(input, *input.shape());
  // `can_target` passes over a lone formula, so each is asked for twice.
  if (!sizes.can_target(*result + *result)) return false;
  const auto padding =
      window->padding == RawWindow::same ? schema::Padding::SAME : schema::Padding::VALID;
  const Tensor output_shape = sizes.list(*result);
  editor.become(op, OpCode::TRANSPOSE_CONV, {output_shape, op.operand(1), input, op.operand(2)},
                editor.make(schema::CreateTransposeConvOptions, padding, window->stride_w,
                            window->stride_h, Activation::NONE, TensorType::FLOAT32));
  return true;
}

}  // namespace shaper
