// SELECT and SELECT_V2. They differ in how they broadcast: SELECT takes a condition that has the
// shape of the values, or is a scalar, or has an element for each place of their first axis.

#include "passes/lower/lowering.h"
#include "passes/lower/speller.h"
#include "passes/target/operator_tests.h"

namespace shaper {
namespace {

bool has_known_ranks(Operator op) {
  return std::ranges::all_of(op.operands(), [](Tensor each) { return each.shape().has_value(); });
}

/// The condition in a shape that broadcasts in the usual way.
Tensor aligned_condition(Editor& editor, Operator op) {
  const Tensor condition = op[Role::condition];
  const size_t rank = when::rank(op[Role::when_true]);
  if (!op.is(OpCode::SELECT) || when::rank(condition) != 1 || rank < 2) return condition;
  std::vector<int64_t> column(rank, 1);
  column[0] = condition.shape()->front().number().value_or(-1);
  return editor.reshape(condition, column);
}

}  // namespace

bool lower_other_select(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  using enum OpCode;
  const Speller s(editor, op);
  const OpCode other = op.is(SELECT) ? SELECT_V2 : SELECT;
  const auto is_whole = [&](Tensor each) { return same_shape(each, op.result()); };
  // SELECT gives a scalar if all its operands have one element, whatever their ranks.
  const bool keeps_rank = same_shape(op[Role::when_true], op.result()) &&
                          when::rank(op[Role::condition]) <= when::rank(op.result());
  // Only SELECT gives way for a limit, so that the two cannot take turns.
  if (!has_known_ranks(op) || !(op.is(SELECT) || s.lacks_kernel()) ||
      !s.has({other}, op.result().type()) ||
      !(op.is(SELECT) ? keeps_rank : std::ranges::all_of(op.operands(), is_whole)))
    return false;
  editor.become(op, other,
                {aligned_condition(editor, op), op[Role::when_true], op[Role::when_false]});
  return true;
}

// Not for floats: a product with 0 does not remove an infinity or a NaN.
bool lower_select_of_integers(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  using enum OpCode;
  using enum TensorType;
  Speller s(editor, op);
  const TensorType type = op.result().type();
  const bool by_logic = type == BOOL && s.has({LOGICAL_AND, LOGICAL_OR, LOGICAL_NOT}, BOOL);
  const bool by_products =
      (type == INT32 || type == INT64) && s.has({CAST}, BOOL) && s.has({ADD, SUB, MUL}, type);
  if (!has_known_ranks(op) || !s.lacks_kernel() || !(by_logic || by_products)) return false;
  const Tensor condition = aligned_condition(editor, op);
  const Tensor yes = by_logic ? condition : s.cast(condition, type);
  const Tensor no = by_logic ? s(LOGICAL_NOT, {yes}) : s(SUB, {s.number(1, type), yes});
  const OpCode both = by_logic ? LOGICAL_AND : MUL;
  return s.finish(s(by_logic ? LOGICAL_OR : ADD,
                    {s(both, {op[Role::when_true], yes}), s(both, {op[Role::when_false], no})}));
}

}  // namespace shaper
