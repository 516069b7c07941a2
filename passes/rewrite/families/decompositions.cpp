// FLOAT32 operators spelled out by their definitions, for back ends that lack them. Quantised ones
// stay, as nothing gives the ranges of the values in between.

#include "passes/rewrite/table.h"
#include "passes/target/rank_limits.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;

bool can_spell_out(Operator op) {
  const Shape dims = op[Role::input].shape();
  return op[Role::input].is_float() && op.result().is_float() && dims &&
         dims->size() <= portable_rank(DIV);
}

Tensor scalar(Rewriter& rewriter, float value) { return rewriter.floats({}, {&value, 1}); }

Record mul_options(Rewriter& rewriter) {
  return rewriter.make(schema::CreateMulOptions, Activation::NONE);
}

}  // namespace

// HARD_SWISH(x)  ->  x * (RELU6(x + 3) * (1 / 6)).
bool decompose_hardswish(Rewriter& rewriter, Operator op) {
  if (!can_spell_out(op)) return false;
  const Tensor x = op[Role::input];
  const Tensor ramp =
      rewriter.add(ADD, {x, scalar(rewriter, 3)},
                   rewriter.make(schema::CreateAddOptions, Activation::RELU6, true));
  const Tensor gate = rewriter.add(MUL, {ramp, scalar(rewriter, 1.0F / 6)}, mul_options(rewriter));
  rewriter.become(op, MUL, {x, gate}, mul_options(rewriter));
  return true;
}

// SOFTMAX(x)  ->  e / SUM(e) with e = EXP((x - REDUCE_MAX(x)) * beta), along the last axis.
bool decompose_softmax(Rewriter& rewriter, Operator op) {
  const Tensor x = op[Role::input];
  if (!can_spell_out(op) || x.shape()->empty()) return false;
  const float beta = op.options<schema::SoftmaxOptions>().beta();
  const Tensor last_axis = rewriter.int32s({}, std::to_array<int64_t>({-1}));
  const Record keep_dims = rewriter.make(schema::CreateReducerOptions, true);

  const Tensor largest = rewriter.add(REDUCE_MAX, {x, last_axis}, keep_dims);
  Tensor exponent = rewriter.add(SUB, {x, largest},
                                 rewriter.make(schema::CreateSubOptions, Activation::NONE, true));
  if (beta != 1)
    exponent = rewriter.add(MUL, {exponent, scalar(rewriter, beta)}, mul_options(rewriter));
  const Tensor powers = rewriter.add(EXP, {exponent});
  const Tensor total = rewriter.add(SUM, {powers, last_axis}, keep_dims);
  rewriter.become(op, DIV, {powers, total},
                  rewriter.make(schema::CreateDivOptions, Activation::NONE));
  return true;
}

}  // namespace shaper::rewrite
