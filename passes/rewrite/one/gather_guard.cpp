// The arithmetic with which converters from ONNX let a GATHER take negative indices.

#include "passes/rewrite/table.h"

namespace shaper::rewrite {

// GATHER(x, FLOOR_MOD(i + n, n))  ->  GATHER(x, i), where n is the size of the gathered axis. That
// is the same for 0 <= i < n; other indices no longer wrap around.
void remove_gather_guard(Patch& patch, Operator op) {
  const Tensor guarded = op[Role::indices];
  const Operator modulo = guarded.producer(OpCode::FLOOR_MOD);
  const Operator sum = modulo[Role::left].producer(OpCode::ADD);
  const Shape dims = op[Role::input].shape();
  if (!sum || sum.activation() != Activation::NONE || !dims) return;
  const int64_t given = op.options<schema::GatherOptions>().axis();
  const auto axis = static_cast<size_t>(given < 0 ? given + std::ssize(*dims) : given);
  if (axis >= dims->size()) return;

  const auto is_size = [&](Tensor tensor) { return tensor.integers() == Dims{(*dims)[axis]}; };
  if (!is_size(modulo[Role::right])) return;
  for (const size_t slot : {0U, 1U}) {
    const Tensor indices = sum.operand(slot);
    if (is_size(sum.operand(1 - slot)) && same_shape(indices, guarded) &&
        same_encoding(indices, guarded)) {
      return patch.set_operand(op, Role::indices, indices);
    }
  }
}

}  // namespace shaper::rewrite
