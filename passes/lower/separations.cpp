// Operators that change no element, put where a delegate must keep two things apart.

#include <limits>

#include "passes/lower/forms.h"
#include "passes/target/table.h"

namespace shaper::lower {
namespace {

using enum OpCode;

/// x - 0 keeps even the sign of a zero, and a delegate merges only ADD and MUL into a layer.
Tensor recomputed(Patch& patch, Tensor x) {
  if (x.is_float()) return patch.op(SUB, {x, patch.scalar(0)});
  if (x.type() == TensorType::BOOL) return patch.op(LOGICAL_NOT, {patch.op(LOGICAL_NOT, {x})});
  const auto values = integer_range(x.type());
  require(values.has_value());
  return patch.op(MAXIMUM, {x, patch.scalar(values->min, x)}, {}, x);
}

}  // namespace

// f(layer(x))  ->  f(layer(x) - 0)
void unmerged_result(Patch& patch, Operator op) {
  if (!is_misread_by_delegate(patch)) return;
  const std::optional<Merging>& merging = patch.obstacle().table->merging;
  const auto is_merged = [&](Use use) { return merging->are_merged(op, patch.reader(use)); };
  if (merging && std::ranges::any_of(op.result().value().uses, is_merged))
    patch.replace(op.result(), recomputed(patch, patch.copy(op, op.operands()).front()));
}

// return y, f(y)  ->  return y, f(y - 0)
void unmerged_input(Patch& patch, Operator op) {
  if (is_misread_by_delegate(patch) && same_shape(op.operand(0), op.result()))
    patch.set_operand(op, Role::input, recomputed(patch, op.operand(0)));
}

// f(x, x)  ->  f(x, x - 0)
void distinct_operands(Patch& patch, Operator op) {
  if (!objector(patch).is_delegate() || patch.obstacle().kind != Obstacle::Kind::limit) return;
  const Tensors operands = op.operands();
  std::set<ValueId> seen;
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    const Tensor x = operands[slot];
    if (x && !x.is_plain_constant() && !seen.insert(x.id()).second)
      patch.set_operand(op, slot, recomputed(patch, x));
  }
}

// A GATHER of all channels leaves behind what a delegate computed in the places that fill them up.
void gathered_channels(Patch& patch, Operator op) {
  if (!is_misread_by_delegate(patch) || !op.result().is_float() || op.result().rank() == 0) return;
  const Tensor result = patch.copy(op, op.operands()).front();
  const Numbers all = sequence(require_number(result.dims().back()));
  patch.replace(op.result(), patch.gather(result, result.rank() - 1, all));
}

// f(k, x)  ->  f(x * 0 + k, x). A single number goes in two parts, each of which a float can hold.
void computed_constant(Patch& patch, Operator op) {
  const size_t slot = op.operand(0).is_plain_constant() ? 0 : 1;
  const Tensor constant = op.operand(slot);
  const Tensor other = op.operand(1 - slot);
  if (!is_misread_by_delegate(patch) || !op.has(Trait::broadcasts) ||
      op.node().operands.size() != 2 || !constant.is_plain_constant() ||
      constant.type() != TensorType::INT32 || constant.is_quantized())
    return;
  const auto plus = [&](Tensor x, int64_t number) {
    return patch.op(ADD, {x, patch.scalar(number, TensorType::INT32)});
  };
  const Tensor zeros = patch.op(MUL, {other, patch.scalar(0, TensorType::INT32)});
  if (element_count(constant.shape()) != 1)
    return patch.set_operand(op, slot, patch.op(ADD, {zeros, constant}));
  require(constant.rank() <= other.rank());
  const int64_t number = constant.numbers()->front();
  const int64_t low = number % (1 << 16);
  patch.set_operand(op, slot, plus(plus(zeros, number - low), low));
}

// SOFTMAX(x)  ->  SOFTMAX(MAXIMUM(x, lowest)). Beside any other score, that also has no weight.
void finite_scores(Patch& patch, Operator op) {
  const Tensor scores = op[Role::input];
  if (!is_misread_by_delegate(patch) || !scores.is_float()) return;
  const Tensor lowest = patch.scalar(std::numeric_limits<float>::lowest());
  patch.set_operand(op, Role::input, patch.op(MAXIMUM, {scores, lowest}));
}

}  // namespace shaper::lower
