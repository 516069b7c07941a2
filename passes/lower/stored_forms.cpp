// Ways to store a model that LiteRT forgives, and other runtimes do not.

#include "ir/operators/default_options.h"
#include "ir/tensor/quantization.h"
#include "passes/edit/inliner.h"
#include "passes/lower/forms.h"
#include "passes/target/tables/common_limits.h"
#include "passes/target/versions.h"

namespace shaper::lower {

// All buffers move at once, as a constant may be returned without any operator reading it.
void inline_weights(Patch& patch, Operator op) {
  if (!is_for(patch, limits::inline_weights())) return;
  for (Buffer& buffer : patch.module().buffers) buffer.out_of_line = false;
  patch.change(op, op.operands(), op.node().options);
}

void default_options(Patch& patch, Operator op) {
  if (is_for(patch, limits::stated_options()))
    patch.change(op, op.operands(), or_default_options(patch.module().storage, op.code(), {}));
}

void depth_multiplier(Patch& patch, Operator op) {
  const int64_t channels = limits::size_of(op[Role::input], 3).number().value_or(0);
  const auto filters = limits::size_of(op[Role::filter], 3).number();
  if (channels == 0 || !filters || *filters % channels != 0 ||
      !is_for(patch, limits::true_depth_multiplier()))
    return;
  patch.change(op, op.operands(), patch.with_option(op, "depth_multiplier", *filters / channels));
}

// Early converters gave the bias of a depthwise layer the axis of its filter.
void scale_axis(Patch& patch, Operator op) {
  if (!is_for(patch, limits::existing_scale_axis())) return;
  Tensors operands = op.operands();
  for (Tensor& x : operands) {
    const Quantization quantization(x.value());
    if (!x.is_plain_constant() || !limits::has_stray_scale_axis(x) ||
        (x.rank() > 1 && quantization.is_per_axis()))
      continue;
    const std::vector scales(quantization.scales().begin(), quantization.scales().end());
    x = patch.view(
        x, x.dims(),
        {x.type(), Quantization::make(patch.module().storage, scales, quantization.zero_points())});
  }
  if (operands != op.operands()) patch.change(op, operands, op.node().options);
}

// return y, f(y)  ->  return RESHAPE(y), f(y)
void output_copy(Patch& patch, Operator op) {
  if (!is_for(patch, limits::unread_outputs())) return;
  const std::vector<ValueId>& outputs = patch.module()[patch.graph_id()].outputs();
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Tensor output = patch.tensor(outputs[index]);
    if (output.value().producer == op.ref().node && !output.value().uses.empty())
      patch.set_output(index, patch.alias(output));
  }
}

// WHILE(x), f(x)  ->  WHILE(RESHAPE(x)), f(x)
void operand_copy(Patch& patch, Operator op) {
  if (!is_for(patch, limits::own_call_operands())) return;
  Tensors operands = op.operands();
  for (Tensor& operand : operands) {
    if (!limits::is_shared_with_kernel(op, operand)) continue;
    operand =
        operand.is_plain_constant() ? patch.view(operand, operand.dims()) : patch.alias(operand);
  }
  patch.change(op, operands, op.node().options);
}

// Operators of one code share a version in a converter's file, so many state more than they need.
// Any operator that a lowering changes states the least.
void stated_version(Patch& patch, Operator op) {
  if (patch.obstacle().kind == Obstacle::Kind::version && least_version(op) < op.node().version)
    patch.change(op, op.operands(), op.node().options);
}

void composite(Patch& patch, Operator op) { inline_call(patch, op); }

}  // namespace shaper::lower
