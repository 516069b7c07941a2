// Normalisations and rotary embedding by their definitions. All but one are Circle's own.

#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

bool has_only_float_operands(Operator op) {
  return std::ranges::all_of(op.operands(), &Tensor::is_float) && op.operand(0).rank() > 0;
}

/// x over the root of its mean square. onert takes an epsilon of 0 to ask for its default.
Tensor over_root_mean_square(Patch& patch, Tensor x, const std::vector<int64_t>& axes,
                             float epsilon, float usual_epsilon) {
  using enum OpCode;
  const Tensor mean = patch.reduce(MEAN, patch.op(MUL, {x, x}), axes);
  return patch.op(
      MUL,
      {x, patch.op(RSQRT,
                   {patch.op(ADD, {mean, patch.scalar(epsilon == 0 ? usual_epsilon : epsilon)})})});
}

}  // namespace

// An input of rank 3 is [batch, channels, length].
void instance_norm(Patch& patch, Operator op) {
  using enum OpCode;
  const Tensor x = op[Role::input];
  const size_t rank = x.rank();
  if (!has_only_float_operands(op) || (rank != 3 && rank != 4)) return;
  const auto axes = rank == 3 ? std::vector<int64_t>{2} : std::vector<int64_t>{1, 2};
  const auto per_channel = [&](Role role) {
    if (rank == 4 && op[role].rank() <= 1) return op[role];
    const int64_t count = element_count(op[role].shape()).number().value_or(-1);
    return patch.reshape_by(op[role],
                            rank == 3 ? std::vector<int64_t>{count, 1} : std::vector{count});
  };
  const Tensor centred = patch.op(SUB, {x, patch.reduce(MEAN, x, axes)});
  const Tensor unit = over_root_mean_square(
      patch, centred, axes, op.options<schema::InstanceNormOptions>().epsilon(), 1e-5F);
  const std::vector terms{patch.op(MUL, {unit, per_channel(Role::gamma)}), per_channel(Role::beta)};
  patch.become(op, ADD, terms, patch.make(schema::CreateAddOptions, op.activation(), true));
}

void rms_norm(Patch& patch, Operator op) {
  using enum OpCode;
  if (!has_only_float_operands(op) || op[Role::gamma].rank() > 1) return;
  const Tensor x = op[Role::input];
  const Tensor unit = over_root_mean_square(patch, x, {std::ssize(*x.shape()) - 1},
                                            op.options<schema::RmsNormOptions>().epsilon(), 1e-6F);
  patch.replace(op.result(), patch.op(MUL, {unit, op[Role::gamma]}));
}

// LiteRT's kernel keeps the norm from falling below 1e-6, and applies no activation.
void l2_normalization(Patch& patch, Operator op) {
  using enum OpCode;
  if (!has_only_float_operands(op) || op.activation() != Activation::NONE) return;
  const Tensor x = op[Role::input];
  const Tensor norm =
      patch.op(SQRT, {patch.reduce(SUM, patch.op(MUL, {x, x}), {std::ssize(*x.shape()) - 1})});
  patch.replace(op.result(), patch.op(DIV, {x, patch.op(MAXIMUM, {norm, patch.scalar(1e-6F)})}));
}

// x * cos + concatenate(-b, a) * sin, where a and b are the halves of the last axis. The kernels
// read only the first row of each table, which arithmetic would not, so longer tables are refused.
void rope(Patch& patch, Operator op) {
  using enum OpCode;
  if (!has_only_float_operands(op) ||
      op.options<schema::RoPEOptions>().mode() != schema::RoPEMode::GPT_NEOX)
    return;
  const Tensor x = op[Role::input];
  const size_t last = x.rank() - 1;
  const Dim depth = x.shape()->back();
  const auto is_one_row = [&](Role table) {
    return element_count(op[table].shape()) == depth && op[table].rank() <= x.rank();
  };
  if (!depth.is_number() || !is_one_row(Role::sin_table) || !is_one_row(Role::cos_table)) return;
  const int64_t half = depth.offset() / 2;
  const Tensor turned = patch.concatenate(
      {patch.op(NEG, {patch.slice(x, last, half, half)}), patch.slice(x, last, 0, half)}, last);
  patch.replace(op.result(), patch.op(ADD, {patch.op(MUL, {x, op[Role::cos_table]}),
                                            patch.op(MUL, {turned, op[Role::sin_table]})}));
}

}  // namespace shaper::lower
