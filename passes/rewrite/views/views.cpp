// Operators that are only a view become RESHAPE, which runtimes need not copy for and which merges
// with its neighbours. Runs of reshapes and of transposes become one.

#include "passes/rewrite/movement.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using layout::permutation_of;
using layout::Shuffle;
using layout::viewed;

bool substitute_view(Rewriter& rewriter, Operator op) {
  const Tensor input = viewed(op);
  return input && layout::become_reshape(rewriter, op, input);
}

/// The input of the TRANSPOSE that `op`, another one, undoes across a view; or null.
Tensor before_undone_transpose(Operator op) {
  const Operator front = viewed(op[Role::input].producer()).producer();
  const auto first = permutation_of(front);
  if (!first) return {};
  const auto second = permutation_of(op);
  const Shape input = front[Role::input].shape();
  const Shape result = op.result().shape();
  const bool undoes = second && input && result &&
                      Shuffle::of(*input, *first) == Shuffle::of(*result, layout::inverse(*second));
  return undoes ? front[Role::input] : Tensor{};
}

}  // namespace

// EXPAND_DIMS(x, axis)  ->  RESHAPE(x, target). Like the four below, it needs a result with at most
// one dynamic size, for which the target has a -1.
bool substitute_expand_dims_to_reshape(Rewriter& rewriter, Operator op) {
  return substitute_view(rewriter, op);
}

// PACK(x)  ->  RESHAPE(x, target), as packing one tensor only adds an axis.
bool substitute_pack_to_reshape(Rewriter& rewriter, Operator op) {
  return substitute_view(rewriter, op);
}

// SQUEEZE(x)  ->  RESHAPE(x, target).
bool substitute_squeeze_to_reshape(Rewriter& rewriter, Operator op) {
  return substitute_view(rewriter, op);
}

// STRIDED_SLICE(x)  ->  RESHAPE(x, target), where it only adds and drops axes of size 1.
bool substitute_strided_slice_to_reshape(Rewriter& rewriter, Operator op) {
  return substitute_view(rewriter, op);
}

// TRANSPOSE(x, p)  ->  RESHAPE(x, target), where it only moves axes of size 1.
bool substitute_transpose_to_reshape(Rewriter& rewriter, Operator op) {
  return substitute_view(rewriter, op);
}

// RESHAPE(view(x), target)  ->  RESHAPE(x, target), as the shape between them does not matter.
// The inner node stays if anything else reads it.
bool remove_redundant_reshape(Rewriter& rewriter, Operator op) {
  const Tensor input = viewed(op[Role::input].producer());
  if (!input || !layout::can_reshape_instead(op, input)) return false;
  rewriter.set_operand(op, Role::input, input);
  return true;
}

// TRANSPOSE(TRANSPOSE(x, p), q)  ->  TRANSPOSE(x, p o q), or x when that is the identity.
// The inner node stays if anything else reads it.
bool remove_redundant_transpose(Rewriter& rewriter, Operator op) {
  const Operator inner = op[Role::input].producer();
  const auto first = permutation_of(inner);
  const auto second = first ? permutation_of(op) : std::nullopt;
  if (!first || !second) return false;
  layout::become_transpose(rewriter, op, inner[Role::input], layout::compose(*first, *second));
  return true;
}

// TRANSPOSE(view(TRANSPOSE(x, p)), q)  ->  RESHAPE(x, target), where q puts each element back at
// the offset that p took it from. That, or a lone TRANSPOSE that moves nothing, becomes just x
// where it has the shape of x.
bool remove_unnecessary_transpose(Rewriter& rewriter, Operator op) {
  const auto bypass_to = [&](Tensor input) {
    return same_shape(input, op.result()) && layout::bypass(rewriter, op.result(), input);
  };
  if (bypass_to(viewed(op))) return true;
  const Tensor input = before_undone_transpose(op);
  return input && (bypass_to(input) || layout::become_reshape(rewriter, op, input));
}

}  // namespace shaper::rewrite
