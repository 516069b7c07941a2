// Forms in which a kernel works on whole rows, and not on one element at a time.

#include "passes/edit/axis_change.h"
#include "passes/lower/forms.h"
#include "passes/rewrite/speed/faster_forms.h"

namespace shaper::rewrite {
namespace {

/// A large TRANSPOSE of longer rows may cost more than it saves, and a dynamic size may be large.
constexpr int64_t longest_row_at_any_size = 16;

/// From the last axis of this rank to the front.
Order rotation(size_t rank) { return Order{rank - 1} + identity(rank - 1); }

bool is_along_last_axis(Operator op) {
  const size_t rank = op[Role::input].rank();
  return lower::stated_axis(op, rank) + 1 == rank;
}

}  // namespace

// A beta above 1 could take a masked score beyond the range of floats, where the kernel first
// subtracts the greatest score.
void softmax_of_scaled(Patch& patch, Operator op) {
  const float beta = op.options<schema::SoftmaxOptions>().beta();
  if (!op[Role::input].is_float() || !op.result().is_float() || !(0 < beta && beta < 1)) return;
  patch.change(op, {patch.op(OpCode::MUL, {op[Role::input], patch.scalar(beta)})},
               patch.make(schema::CreateSoftmaxOptions, 1.0F));
}

// OP(x) along the last axis  ->  TRANSPOSE(OP(TRANSPOSE(x)) along the first).
void last_axis_first(Patch& patch, Operator op) {
  const Tensor data = op.is(OpCode::CONCATENATION) ? op.result() : op[Role::input];
  if (data.rank() < 2 || !data.is_uniformly_encoded() || data.is_plain_constant()) return;
  if (!is_static(data.shape()) && range(data.dims().back()).max > longest_row_at_any_size) return;
  const Order there = rotation(data.rank());
  if (op.is(OpCode::UNPACK)) {
    if (is_along_last_axis(op))
      patch.change(op, {patch.transpose(data, there)}, patch.with_option(op, "axis", 0));
    return;
  }
  Tensors results;
  if (op.is(OpCode::GATHER)) {
    const Tensor indices = op[Role::indices];
    if (!is_along_last_axis(op) || indices.rank() != 1 ||
        op.node().options.scalar("batch_dims") != 0)
      return;
    results = {patch.gather(patch.transpose(data, there), 0, indices)};
  } else {
    const axes::AxisMap map = axes::axis_map(op);
    const Tensor piece = op.is(OpCode::CONCATENATION) ? op.operand(0) : op.result();
    if (!takes_any_change(op, map) || piece.rank() != data.rank() ||
        piece.dims().back() == data.dims().back())
      return;
    Tensors operands = op.operands();
    for (size_t slot = 0; slot < operands.size(); ++slot) {
      if (holds_data(op, map, slot)) operands[slot] = patch.transpose(operands[slot], there);
    }
    results = copy_with_axes(patch, op, AxisChange::permuting(there), operands);
  }
  for (Tensor& result : results) result = patch.transpose(result, inverse(there));
  patch.replace(op, results);
}

}  // namespace shaper::rewrite
