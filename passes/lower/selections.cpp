// SELECT and SELECT_V2. They differ in how they broadcast: SELECT takes a condition that has the
// shape of the values, or is a scalar, or has an element for each place of their first axis.

#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

/// The condition in a shape that broadcasts in the usual way.
Tensor aligned_condition(Patch& patch, Operator op) {
  const Tensor condition = op[Role::condition];
  const size_t rank = op[Role::when_true].rank();
  if (!op.is(OpCode::SELECT) || condition.rank() != 1 || rank < 2) return condition;
  std::vector<int64_t> column(rank, 1);
  column[0] = condition.shape()->front().number().value_or(-1);
  return patch.reshape_by(condition, column);
}

}  // namespace

void other_select(Patch& patch, Operator op) {
  using enum OpCode;
  const OpCode other = op.is(SELECT) ? SELECT_V2 : SELECT;
  const auto is_whole = [&](Tensor each) { return same_shape(each, op.result()); };
  // SELECT gives a scalar if all its operands have one element, whatever their ranks.
  const bool keeps_rank = same_shape(op[Role::when_true], op.result()) &&
                          op[Role::condition].rank() <= op.result().rank();

  if (!has_ranked_operands(op) ||
      !(op.is(SELECT) ? keeps_rank : std::ranges::all_of(op.operands(), is_whole)))
    return;
  patch.become(op, other,
               {aligned_condition(patch, op), op[Role::when_true], op[Role::when_false]});
}

// Not for floats: a product with 0 does not remove an infinity or a NaN.
void select_of_integers(Patch& patch, Operator op) {
  using enum OpCode;
  using enum TensorType;
  const TensorType type = op.result().type();
  const bool by_logic = type == BOOL;
  const bool by_products = type == INT32 || type == INT64;
  if (!has_ranked_operands(op) || !lacks_kernel(patch) || !(by_logic || by_products)) return;
  const Tensor condition = aligned_condition(patch, op);
  const Tensor yes = by_logic ? condition : patch.cast(condition, type);
  const Tensor no =
      by_logic ? patch.op(LOGICAL_NOT, {yes}) : patch.op(SUB, {patch.scalar(1, type), yes});
  const OpCode both = by_logic ? LOGICAL_AND : MUL;
  patch.replace(op.result(), patch.op(by_logic ? LOGICAL_OR : ADD,
                                      {patch.op(both, {op[Role::when_true], yes}),
                                       patch.op(both, {op[Role::when_false], no})}));
}

}  // namespace shaper::lower
