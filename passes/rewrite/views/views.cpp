// Operators that are only a view become RESHAPE, which runtimes need not copy for and which merges
// with its neighbours. Runs of reshapes and of transposes become one.

#include "passes/rewrite/table.h"
#include "passes/rewrite/views/view.h"

namespace shaper::rewrite {
namespace {

void substitute_view(Patch& patch, Operator op) {
  const Tensor input = viewed(op);
  if (input) become_reshape(patch, op, input);
}

/// The input of the TRANSPOSE that `op`, another one, undoes across a view; or null.
Tensor before_undone_transpose(Operator op) {
  const Operator front = viewed(op[Role::input].producer()).producer();
  const auto first = permutation_of(front);
  if (!first) return {};
  const auto second = permutation_of(op);
  const Shape input = front[Role::input].shape();
  const Shape result = op.result().shape();
  const bool undoes =
      second && input && result &&
      Shuffle{*input, *first}.shortest() == Shuffle{*result, inverse(*second)}.shortest();
  return undoes ? front[Role::input] : Tensor{};
}

}  // namespace

// EXPAND_DIMS(x, axis)  ->  RESHAPE(x, target). Like the four below, it needs a result with at most
// one dynamic size, for which the target has a -1.
void substitute_expand_dims_to_reshape(Patch& patch, Operator op) { substitute_view(patch, op); }

// PACK(x)  ->  RESHAPE(x, target), as packing one tensor only adds an axis.
void substitute_pack_to_reshape(Patch& patch, Operator op) { substitute_view(patch, op); }

// SQUEEZE(x)  ->  RESHAPE(x, target).
void substitute_squeeze_to_reshape(Patch& patch, Operator op) { substitute_view(patch, op); }

// STRIDED_SLICE(x)  ->  RESHAPE(x, target), where it only adds and drops axes of size 1.
void substitute_strided_slice_to_reshape(Patch& patch, Operator op) { substitute_view(patch, op); }

// TRANSPOSE(x, p)  ->  RESHAPE(x, target), where it only moves axes of size 1.
void substitute_transpose_to_reshape(Patch& patch, Operator op) { substitute_view(patch, op); }

// RESHAPE(view(x), target)  ->  RESHAPE(x, target), as the shape between them does not matter.
// The inner node stays if anything else reads it.
void remove_redundant_reshape(Patch& patch, Operator op) {
  const Tensor input = viewed(op[Role::input].producer());
  if (!input || !can_reshape_instead(op, input)) return;
  patch.set_operand(op, Role::input, input);
}

// TRANSPOSE(TRANSPOSE(x, p), q)  ->  TRANSPOSE(x, p o q), or x when that is the identity.
// The inner node stays if anything else reads it.
void remove_redundant_transpose(Patch& patch, Operator op) {
  const Operator inner = op[Role::input].producer();
  const auto first = permutation_of(inner);
  const auto second = first ? permutation_of(op) : std::nullopt;
  if (!first || !second) return;
  become_transpose(patch, op, inner[Role::input], compose(*first, *second));
}

// TRANSPOSE(view(TRANSPOSE(x, p)), q)  ->  RESHAPE(x, target), where q puts each element back at
// the offset that p took it from. That, or a lone TRANSPOSE that moves nothing, becomes just x
// where it has the shape of x.
void remove_unnecessary_transpose(Patch& patch, Operator op) {
  const auto bypass_to = [&](Tensor input) {
    return same_shape(input, op.result()) && bypass(patch, op.result(), input);
  };
  if (bypass_to(viewed(op))) return;
  const Tensor input = before_undone_transpose(op);
  if (input && !bypass_to(input)) become_reshape(patch, op, input);
}

}  // namespace shaper::rewrite
