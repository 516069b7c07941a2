// The multiply-accumulates of single operators. Taps that fall on padding count.

#include <algorithm>

#include "passes/analysis/axes/axis_map.h"
#include "passes/analysis/cost.h"
#include "passes/analysis/cost_sizes.h"

namespace shaper {
namespace {

/// The product of all sizes but one. A negative axis counts from the end.
Dim elements_across(Operator op, Tensor tensor, int64_t axis) {
  Shape shape = tensor.shape();
  if (!shape) return Dim::unknown();
  if (axis < 0) axis += std::ssize(*shape);
  if (axis < 0 || axis >= std::ssize(*shape)) return Dim::unknown();
  shape->erase(shape->begin() + axis);
  return bounded_product(op.module(), *shape);
}

/// Each element of `image` meets the weights of its own channel, which lie along `channels`.
Dim filter_macs(Operator op, Tensor image, Tensor filter, int64_t channels) {
  return bounded_elements(op.module(), image.value()) * elements_across(op, filter, channels);
}

Dim contraction_macs(Operator op) {
  if (!op.operand(0).shape() || !op.operand(1).shape()) return Dim::unknown();
  Dim macs = bounded_elements(op.module(), op.result().value());
  for (const axes::Factor& factor : axes::axis_map(op).factors) {
    if (factor.kind == axes::Factor::Kind::contracted)
      macs = macs * bounded_size(op.module(), factor.size);
  }
  return macs;
}

/// Each step of each batch entry multiplies by every matrix of weights once.
Dim recurrent_macs(Operator op) {
  using enum Role;
  constexpr std::array no_weights{
      input,    aux_input,         state,         output_state,    cell_state,    fw_state,
      bw_state, fw_output_state,   fw_cell_state, bw_output_state, bw_cell_state, hidden_input_bias,
      bias,     hidden_hidden_bias};
  const std::vector<Role>& roles = info(op.code()).roles;
  Dim per_step = 0;
  for (size_t slot = 0; slot < roles.size(); ++slot) {
    const Tensor operand = op.operand(slot);
    if (!operand || std::ranges::count(no_weights, roles[slot]) > 0) continue;
    const Shape shape = operand.shape();
    if (!shape || shape->size() == 2)
      per_step = per_step + bounded_elements(op.module(), operand.value());
  }
  return elements_across(op, op[input], -1) * per_step;
}

/// The basic kernel has operands of its own: the third holds the weights of all gates.
Dim lstm_macs(Operator op) {
  if (op.node().options.scalar("kernel_type") == 0) return recurrent_macs(op);
  return elements_across(op, op[Role::input], -1) *
         bounded_elements(op.module(), op.operand(2).value());
}

/// Four projections, and two products with a cache that is full.
Dim attention_macs(Operator op) {
  Dim per_token = elements_across(op, op[Role::key_cache], 0) * 2;
  for (const Role role : {Role::wq, Role::wk, Role::wv, Role::wo})
    per_token = per_token + bounded_elements(op.module(), op[role].value());
  return elements_across(op, op[Role::input], -1) * per_token;
}

}  // namespace

Dim macs_of(Operator op) {
  using enum OpCode;
  switch (op.code()) {
    case CONV_2D: return filter_macs(op, op.result(), op[Role::filter], 0);
    case DEPTHWISE_CONV_2D:
    case CONV_3D: return filter_macs(op, op.result(), op[Role::filter], -1);
    case TRANSPOSE_CONV:
    case CONV_3D_TRANSPOSE: return filter_macs(op, op[Role::input], op[Role::filter], -1);
    case STABLEHLO_CONVOLUTION:
      return filter_macs(op, op.result(), op[Role::filter],
                         op.node().options.scalar("kernel_output_feature_dimension"));
    case FULLY_CONNECTED: return filter_macs(op, op.result(), op[Role::weights], 0);
    case BCQ_FULLY_CONNECTED: return filter_macs(op, op.result(), op[Role::input], -1);
    case BATCH_MATMUL:
    case STABLEHLO_DOT_GENERAL: return contraction_macs(op);
    case LSTM: return lstm_macs(op);
    case GRU:
    case RNN:
    case SVDF:
    case UNIDIRECTIONAL_SEQUENCE_LSTM:
    case UNIDIRECTIONAL_SEQUENCE_RNN:
    case BIDIRECTIONAL_SEQUENCE_LSTM:
    case BIDIRECTIONAL_SEQUENCE_RNN: return recurrent_macs(op);
    case ATTENTION: return attention_macs(op);
    case RUN_MODEL: return Dim::unknown();
    case STABLEHLO_COMPOSITE: return op.node().callees().empty() ? Dim::unknown() : 0;
    case CUSTOM:
      if (op.node().custom_name == "Convolution2DTransposeBias")
        return filter_macs(op, op.operand(0), op.operand(1), -1);
      return op.has(Trait::fixed_sizes) ? Dim::unknown() : 0;
    default: return 0;
  }
}

}  // namespace shaper
