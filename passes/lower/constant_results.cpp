// What a target cannot compute from constants, or cannot decode, is stored ready for use.

#include "passes/edit/result_folding.h"
#include "passes/lower/forms.h"

namespace shaper::lower {

void constant_result(Patch& patch, Operator op) {
  // What the CPU can compute is stored for a delegate's sake only up to this many bytes.
  constexpr size_t most_bytes_for_delegate = size_t{1} << 20;
  if (patch.obstacle().severity == Severity::slow &&
      constant_size(op.result()).value_or(0) > most_bytes_for_delegate)
    return;
  const auto data = compute_results(patch, op);
  for (size_t i = 0; data && i < data->size(); ++i) patch.make_constant(op.result(i), (*data)[i]);
}

void sparse_weights(Patch& patch, Operator op) {
  if (op.is(OpCode::DENSIFY) || patch.obstacle().kind == Obstacle::Kind::no_kernel) return;
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
    const Tensor sparse = op.operand(slot);
    if (const auto dense = dense_data(patch, sparse))
      patch.set_operand(op, slot, patch.constant(sparse, sparse.dims(), *dense));
  }
}

}  // namespace shaper::lower
