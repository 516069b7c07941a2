// Operators that give back their input.

#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

/// Lets the readers of a result that is known to hold the elements of `input` read that instead.
bool bypass(Rewriter& rewriter, Tensor result, Tensor input) {
  if (!same_encoding(result, input) || !rewriter.can_replace(result, input)) return false;
  rewriter.replace(result, input);
  return true;
}

}  // namespace

// CAST(x)  ->  x, where x has that type already.
bool remove_unnecessary_cast(Rewriter& rewriter, Operator op) {
  return bypass(rewriter, op.result(), op.operand(0));
}

}  // namespace shaper::rewrite
