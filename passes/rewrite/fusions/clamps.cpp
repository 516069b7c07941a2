// Clamps: finding them, and moving them into or out of the operator before them.

#include "passes/edit/activations.h"
#include "passes/rewrite/fusions/fusion.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using namespace fusion;

constexpr float relu6_limit = 6;

Activation activation_of(OpCode code) {
  if (code == OpCode::RELU) return Activation::RELU;
  return code == OpCode::RELU6 ? Activation::RELU6 : Activation::RELU_N1_TO_1;
}

bool is_rectifier(Activation activation) {
  return activation == Activation::RELU || activation == Activation::RELU6;
}

/// The one activation that does what the two do in turn, if there is one.
std::optional<Activation> composed(Activation first, Activation second) {
  if (first == Activation::NONE || first == second) return second;
  if (is_rectifier(first) && is_rectifier(second)) return Activation::RELU6;
  return std::nullopt;
}

/// `x`, if `op` is `code(x, bound)` and has the shape of `x`.
Tensor bounded_input(Operator op, OpCode code, float bound) {
  const auto step = op.is(code) ? with_constant(op) : std::nullopt;
  return step && step->constant.single_float() == bound && is_per_channel(*step) ? step->input
                                                                                 : Tensor{};
}

Tensor capped_input(Operator op) { return bounded_input(op, OpCode::MINIMUM, relu6_limit); }
Tensor floored_input(Operator op) { return bounded_input(op, OpCode::MAXIMUM, 0); }

void become_relu6(Patch& patch, Operator op, Tensor input) {
  if (input) patch.become(op, OpCode::RELU6, {input});
}

}  // namespace

// MAXIMUM(MINIMUM(x, 6), 0) or MINIMUM(MAXIMUM(x, 0), 6)  ->  RELU6(x).
// The inner node stays if anything else reads it.
void transform_min_max_to_relu6(Patch& patch, Operator op) {
  become_relu6(patch, op,
               op.is(OpCode::MAXIMUM) ? capped_input(floored_input(op).producer())
                                      : floored_input(capped_input(op).producer()));
}

// RELU(MINIMUM(x, 6)) or MINIMUM(RELU(x), 6)  ->  RELU6(x).
// Where the RELU is fused already, its result takes the place of x.
void transform_min_relu_to_relu6(Patch& patch, Operator op) {
  if (op.is(OpCode::RELU)) return become_relu6(patch, op, capped_input(op[Role::input].producer()));
  const Operator before = capped_input(op).producer();
  if (before.is(OpCode::RELU)) return become_relu6(patch, op, before[Role::input]);
  if (applies_clamp(before) && is_rectifier(before.activation()))
    become_relu6(patch, op, before.result());
}

// RELU(OP(...))  ->  OP(...) with that activation, and likewise RELU6 and RELU_N1_TO_1.
// A quantised RELU that also changes the scale rounds a second time, and so stays.
void fuse_activation_function(Patch& patch, Operator op) {
  const Tensor input = op[Role::input];
  const Operator before = input.producer();
  if (!input.has_one_reader() || !applies_clamp(before) || !same_encoding(input, op.result()))
    return;
  if (before.is(OpCode::TRANSPOSE_CONV) && !options_of(patch).fuse_transpose_conv_activation)
    return;
  const auto both = composed(before.activation(), activation_of(op.code()));
  if (!both) return;
  patch.become_copy(op, before, before.operands(), with_activation(patch, before, *both));
}

// TRANSPOSE_CONV(...) with an activation  ->  RELU(TRANSPOSE_CONV(...)), or its kin.
// The option came late to this operator, and older runtimes ignore it.
void sep_transposeconv_actfunc(Patch& patch, Operator op) {
  const Activation activation = op.activation();
  if (options_of(patch).fuse_transpose_conv_activation || activation == Activation::NONE ||
      !is_clamp(activation) || !applies_clamp(op))
    return;
  const Tensor unclamped =
      patch.op(OpCode::TRANSPOSE_CONV, op.operands(), with_activation(patch, op, Activation::NONE));
  patch.become(op, operator_of(activation).value(), {unclamped});
}

}  // namespace shaper::rewrite
