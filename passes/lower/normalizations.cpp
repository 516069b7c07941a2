// Normalisations and rotary embedding by their definitions. All but one are Circle's own.

#include "passes/lower/lowering.h"
#include "passes/lower/speller.h"
#include "passes/target/operator_tests.h"

namespace shaper {
namespace {

bool has_only_float_operands(Operator op) {
  return std::ranges::all_of(op.operands(), &Tensor::is_float) && when::rank(op.operand(0)) > 0;
}

/// x over the root of its mean square. onert takes an epsilon of 0 to ask for its default.
Tensor over_root_mean_square(Speller& s, Tensor x, const std::vector<int64_t>& axes, float epsilon,
                             float usual_epsilon) {
  using enum OpCode;
  const Tensor mean = s.reduce(MEAN, s(MUL, {x, x}), axes);
  return s(MUL, {x, s(RSQRT, {s(ADD, {mean, s.number(epsilon == 0 ? usual_epsilon : epsilon)})})});
}

}  // namespace

// An input of rank 3 is [batch, channels, length].
bool lower_instance_norm(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  using enum OpCode;
  Speller s(editor, op);
  const Tensor x = op[Role::input];
  const size_t rank = when::rank(x);
  if (!has_only_float_operands(op) || (rank != 3 && rank != 4) ||
      !s.has({MEAN, SUB, MUL, ADD, RSQRT}))
    return false;
  const auto axes = rank == 3 ? std::vector<int64_t>{2} : std::vector<int64_t>{1, 2};
  const auto per_channel = [&](Role role) {
    if (rank == 4 && when::rank(op[role]) <= 1) return op[role];
    const int64_t count = element_count(op[role].shape()).number().value_or(-1);
    return editor.reshape(op[role],
                          rank == 3 ? std::vector<int64_t>{count, 1} : std::vector{count});
  };
  const Tensor centred = s(SUB, {x, s.reduce(MEAN, x, axes)});
  const Tensor unit = over_root_mean_square(
      s, centred, axes, op.options<schema::InstanceNormOptions>().epsilon(), 1e-5F);
  const std::vector terms{s(MUL, {unit, per_channel(Role::gamma)}), per_channel(Role::beta)};
  editor.become(op, ADD, terms, editor.make(schema::CreateAddOptions, op.activation(), true));
  return true;
}

bool lower_rms_norm(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  using enum OpCode;
  Speller s(editor, op);
  if (!has_only_float_operands(op) || when::rank(op[Role::gamma]) > 1 ||
      !s.has({MEAN, MUL, ADD, RSQRT}))
    return false;
  const Tensor x = op[Role::input];
  const Tensor unit = over_root_mean_square(s, x, {std::ssize(*x.shape()) - 1},
                                            op.options<schema::RmsNormOptions>().epsilon(), 1e-6F);
  return s.finish(s(MUL, {unit, op[Role::gamma]}));
}

// LiteRT's kernel keeps the norm from falling below 1e-6, and applies no activation.
bool lower_l2_normalization(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  using enum OpCode;
  Speller s(editor, op);
  if (!has_only_float_operands(op) || op.activation() != Activation::NONE ||
      !s.has({MUL, SUM, SQRT, MAXIMUM, DIV}))
    return false;
  const Tensor x = op[Role::input];
  const Tensor norm = s(SQRT, {s.reduce(SUM, s(MUL, {x, x}), {std::ssize(*x.shape()) - 1})});
  return s.finish(s(DIV, {x, s(MAXIMUM, {norm, s.number(1e-6F)})}));
}

// x * cos + concatenate(-b, a) * sin, where a and b are the halves of the last axis. The kernels
// read only the first row of each table, which arithmetic would not, so longer tables are refused.
bool lower_rope(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  using enum OpCode;
  Speller s(editor, op);
  if (!has_only_float_operands(op) || !s.has({SLICE, NEG, CONCATENATION, MUL, ADD}) ||
      op.options<schema::RoPEOptions>().mode() != schema::RoPEMode::GPT_NEOX)
    return false;
  const Tensor x = op[Role::input];
  const size_t last = when::rank(x) - 1;
  const Dim depth = x.shape()->back();
  const auto is_one_row = [&](Role table) {
    return element_count(op[table].shape()) == depth && when::rank(op[table]) <= when::rank(x);
  };
  if (!depth.is_number() || !is_one_row(Role::sin_table) || !is_one_row(Role::cos_table))
    return false;
  const int64_t half = depth.offset() / 2;
  const Tensor turned =
      s.join({s(NEG, {s.slice(x, last, half, half)}), s.slice(x, last, 0, half)}, last);
  return s.finish(
      s(ADD, {s(MUL, {x, op[Role::cos_table]}), s(MUL, {turned, op[Role::sin_table]})}));
}

}  // namespace shaper
