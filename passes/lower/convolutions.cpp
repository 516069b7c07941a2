// Forms of convolutions that a target lacks.

#include "passes/lower/convolutions.h"

#include <numeric>

#include "ir/tensor/quantization.h"
#include "passes/edit/dilation.h"
#include "passes/infer/raw_window.h"
#include "passes/lower/cuts.h"
#include "passes/lower/forms.h"
#include "passes/lower/quantized/reals.h"
#include "passes/target/operator_tests.h"

namespace shaper::lower {
namespace {

constexpr int64_t most_groups_split = 64;
constexpr int64_t most_biases_made = 1 << 20;

/// Whether `part_of_rows` can divide it. An omitted tensor stays so.
bool has_separable_rows(Tensor tensor) {
  const Quantization quantization(tensor.value());
  return !tensor || (tensor.is_float() && is_static(tensor.shape()) && tensor.rank() > 0) ||
         (tensor.is_plain_constant() && byte_width(tensor.type()) > 0 && !tensor.shape()->empty() &&
          (quantization.is_uniform() || (quantization.is_per_axis() && quantization.axis() == 0)));
}

/// Part number `index` of `parts` equal ones along the first axis. That of a constant views its
/// data.
Tensor part_of_rows(Patch& patch, Tensor whole, int64_t index, int64_t parts) {
  if (!whole) return whole;
  Dims dims = *whole.shape();
  dims[0] = dims[0].offset() / parts;
  if (!whole.is_plain_constant()) return patch.slice(whole, 0, dims[0] * index, dims[0]);
  const size_t bytes = static_cast<size_t>(product(dims).offset()) * byte_width(whole.type());
  Encoding encoding = whole;
  if (const Quantization quantization(whole.value()); quantization.is_per_axis()) {
    std::vector<size_t> places(static_cast<size_t>(dims[0].offset()));
    std::iota(places.begin(), places.end(), static_cast<size_t>(index) * places.size());
    encoding = {whole.type(), quantization.sliced(patch.module().storage, places)};
  }
  return patch.constant(encoding, dims,
                        whole.buffer().subspan(static_cast<size_t>(index) * bytes, bytes));
}

bool become_depthwise(Patch& patch, Operator op, int64_t multiplier) {
  if (!patch.can_transpose(op[Role::filter], filters_last)) return false;
  Tensors operands = op.operands();
  operands[op.slot(Role::filter)] = patch.transposed(op[Role::filter], filters_last);
  patch.become(op, OpCode::DEPTHWISE_CONV_2D, operands, depthwise_options(patch, op, multiplier));
  return true;
}

}  // namespace

Record depthwise_options(Patch& patch, Operator conv, int64_t multiplier) {
  const auto& old = conv.options<schema::Conv2DOptions>();
  return patch.make(schema::CreateDepthwiseConv2DOptions, old.padding(), old.stride_w(),
                    old.stride_h(), static_cast<int32_t>(multiplier),
                    old.fused_activation_function(), old.dilation_w_factor(),
                    old.dilation_h_factor());
}

void grouped_conv(Patch& patch, Operator op) {
  using enum OpCode;
  const Tensor input = op[Role::input];
  const Tensor filter = op[Role::filter];
  const Dims group = input.dims();
  const auto taps = to_numbers(filter.dims());
  if (group.size() != 4 || !taps || taps->size() != 4 || taps->back() < 1) return;
  const int64_t depth = taps->back();
  const int64_t groups = group[3].number().value_or(0) / depth;
  if (lacks_kernel(patch) || groups < 2 || taps->front() % groups != 0) return;
  if (depth == 1 && input.type() == filter.type() &&
      objector(patch).has(DEPTHWISE_CONV_2D, input.type()) &&
      become_depthwise(patch, op, taps->front() / groups))
    return;

  if (groups > most_groups_split || !has_separable_rows(filter) ||
      !has_separable_rows(op[Role::bias]))
    return;
  Tensors parts;
  for (int64_t index = 0; index < groups; ++index) {
    std::vector operands{patch.slice(input, 3, index * depth, depth),
                         part_of_rows(patch, filter, index, groups),
                         part_of_rows(patch, op[Role::bias], index, groups)};
    operands.resize(op.node().operands.size());
    parts.push_back(patch.op(CONV_2D, operands, op.node().options, op.result()));
  }
  patch.replace(op.result(), patch.concatenate(parts, 3));
}

// A quantised bias has the scale of the products that it is added to.
void missing_bias(Patch& patch, Operator op) {
  const Tensor input = op[Role::input];
  const Tensor filter = op.operand(1);
  const Dims result = op.result().dims();
  const Quantization of_input(input.value());
  const Quantization of_filter(filter.value());
  const bool is_quantized = when::has_type(input, {TensorType::INT8, TensorType::UINT8}) &&
                            of_input.is_per_tensor() && !of_filter.scales().empty();
  if (op[Role::bias] || result.empty() || !(input.is_float() || is_quantized)) return;
  const int64_t count = result.back().number().value_or(0);
  if (lacks_kernel(patch) || count < 1 || count > most_biases_made) return;
  const std::vector<int32_t> zeros(static_cast<size_t>(count));
  Encoding encoding = TensorType::FLOAT32;
  if (is_quantized) encoding = {TensorType::INT32, product_scales(patch, input, filter)};
  const Tensor bias =
      patch.constant(encoding, {count}, patch.module().storage.keep(bytes_of(zeros)));
  patch.become(op, op.code(), {input, filter, bias}, op.node().options);
}

// Not for a quantised one, as nothing gives the range of the sums without the bias.
void separate_bias(Patch& patch, Operator op) {
  const Tensor bias = op[Role::bias];
  if (!bias.is_float() || !op.result().is_float() || lacks_kernel(patch) || is_for_rank(patch))
    return;
  Tensors operands = op.operands();
  operands.back() = {};
  if (op.is(OpCode::TRANSPOSE_CONV)) operands.pop_back();
  const Record plain = patch.with_option(op, "fused_activation_function", 0);
  patch.become(op, OpCode::ADD, {patch.copy(op, operands, plain).front(), bias},
               patch.make(schema::CreateAddOptions, op.activation(), true));
}

// A 1 x 1 filter reads only the places that its strides land on.
void strided_input(Patch& patch, Operator op) {
  const auto& old = op.options<schema::Conv2DOptions>();
  const Dims filter = op[Role::filter].dims();
  const Dims from = op[Role::input].dims();
  const Dims to = op.result().dims();
  if (lacks_kernel(patch) || filter.size() != 4 || from.size() != 4 || to.size() != 4 ||
      filter[1] * filter[2] != 1 || (old.stride_h() == 1 && old.stride_w() == 1))
    return;
  Tensors operands = op.operands();
  operands[0] = strided(patch, operands[0],
                        {{.count = from[0]},
                         {.count = to[1], .stride = old.stride_h()},
                         {.count = to[2], .stride = old.stride_w()},
                         {.count = from[3]}});
  patch.change(op, operands,
               patch.make(schema::CreateConv2DOptions, schema::Padding::VALID, 1, 1,
                          old.fused_activation_function(), 1, 1, old.quantized_bias_type()));
}

// Channel c of the result is filtered from channel c / depth_multiplier.
void repeat_channels(Patch& patch, Operator op) {
  if (op[Role::input].rank() != 4 || op.result().rank() != 4) return;
  const int64_t channels = require_number(op[Role::input].dims()[3]);
  const int64_t filters = require_number(op.result().dims()[3]);
  if (channels == 0 || filters <= channels) return;
  Numbers sources = sequence(filters);
  for (int64_t& source : sources) source /= filters / channels;
  Tensors operands = op.operands();
  operands[0] = patch.gather(operands[0], 3, sources);
  patch.change(op, operands, patch.with_option(op, "depth_multiplier", 1));
}

void repeated_channels(Patch& patch, Operator op) {
  if (patch.obstacle().severity == Severity::wrong) repeat_channels(patch, op);
}

// MediaPipe's kernel crops the full result as TRANSPOSE_CONV does for a result of that size.
void mediapipe_transpose_conv(Patch& patch, Operator op) {
  if (op.node().custom_name != "Convolution2DTransposeBias") return;
  const auto window = raw_window(op.node().custom_options, 3);
  const Tensor input = op.operand(0);
  const Shape result = op.result().shape();
  if (!window || op.node().operands.size() != 3 || op.node().results.size() != 1 ||
      !input.is_float() || !input.shape() || !result)
    return;
  const auto padding =
      window->padding == RawWindow::same ? schema::Padding::SAME : schema::Padding::VALID;
  const Tensor output_shape = patch.list(*result);
  patch.become(op, OpCode::TRANSPOSE_CONV, {output_shape, op.operand(1), input, op.operand(2)},
               patch.make(schema::CreateTransposeConvOptions, padding, window->stride_w,
                          window->stride_h, Activation::NONE, TensorType::FLOAT32));
}

// It starts from either end, as another lowering of the first operator would hide the pattern.
void dilated_conv(Patch& patch, Operator op) {
  constexpr int most_steps = 4;  // The convolution, a view on each side, and the end.
  for (int step = 0; step < most_steps && !op.is(OpCode::BATCH_TO_SPACE_ND); ++step) {
    if (!op.result() || !op.result().has_one_reader()) return;
    op = reader_at(op, op.result().value().uses.front());
  }
  if (!is_for_runtime(patch) || !op.is(OpCode::BATCH_TO_SPACE_ND)) return;
  patch.move_to(op);
  dilate_convolution_under(patch, op);
}

}  // namespace shaper::lower
