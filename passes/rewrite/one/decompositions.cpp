// FLOAT32 operators spelled out by their definitions, for back ends that lack them. Quantised ones
// stay, as nothing gives the ranges of the values in between.

#include "passes/lower/speller.h"
#include "passes/rewrite/table.h"
#include "passes/target/rank_limits.h"

namespace shaper::rewrite {
namespace {

bool can_spell_out(Operator op) {
  const Shape dims = op[Role::input].shape();
  return op[Role::input].is_float() && op.result().is_float() && dims &&
         dims->size() <= portable_rank(OpCode::DIV);
}

}  // namespace

bool decompose_hardswish(Rewriter& rewriter, Operator op) {
  if (!can_spell_out(op)) return false;
  spell_out_hard_swish(rewriter, op);
  return true;
}

bool decompose_softmax(Rewriter& rewriter, Operator op) {
  if (!can_spell_out(op) || op[Role::input].shape()->empty()) return false;
  spell_out_softmax(rewriter, op);
  return true;
}

}  // namespace shaper::rewrite
