// Operators read a small tensor in place of one that repeats it. The repeated one goes once it has
// no readers left.

#include <algorithm>

#include "passes/rewrite/table.h"
#include "passes/rewrite/views/repetition.h"
#include "passes/rewrite/views/view.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;
using Factors = Repetition::Factors;

bool has_repeat(const Factors& factors) {
  return std::ranges::any_of(factors, &Repetition::Factor::repeats);
}

Dim size_of_factors(const Factors& factors) {
  Dim size = 1;
  for (const Repetition::Factor& factor : factors) size = size * factor.size;
  return size;
}

Factors joined_factors(std::span<const Factors> axes) {
  Factors all;
  for (const Factors& axis : axes) all.insert(all.end(), axis.begin(), axis.end());
  return all;
}

/// Apart from XNNPACK's arithmetic, a kernel that broadcasts works out each element's index, which
/// takes longer than the copy that it saves. That is no loss if it broadcasts already.
bool broadcasts_at_no_cost(Operator op) {
  const Tensor result = op.result();
  // A power-of-two INT16 ADD cannot broadcast, and nor can PRELU's input.
  if (op.is(PRELU) || result.type() == TensorType::INT16) return false;
  const bool is_arithmetic = op.is(ADD) || op.is(SUB) || op.is(MUL) || op.is(DIV) ||
                             op.is(MAXIMUM) || op.is(MINIMUM) || op.is(SQUARED_DIFFERENCE);
  return (is_arithmetic && (result.is_float() || result.is_quantized())) ||
         std::ranges::any_of(op.operands(), [&](Tensor operand) {
           return element_count(operand.shape()) != element_count(result.shape());
         });
}

/// Whether an operand other than that in `slot` has the result's size on this axis.
bool another_spans(Operator op, size_t slot, size_t axis) {
  const Dims result = *op.result().shape();
  for (size_t other = 0; other < op.node().operands.size(); ++other) {
    const Shape shape = op.operand(other).shape();
    if (other != slot && shape && at_rank(*shape, result.size())[axis] == result[axis]) return true;
  }
  return false;
}

bool sink_into_operand(Patch& patch, Operator op, size_t slot) {
  const auto repetition = Repetition::of(op.operand(slot));
  if (!repetition) return false;
  const Shape result = op.result().shape();
  if (!result || !broadcasts_at_no_cost(op)) return false;

  Dims dims = *op.operand(slot).shape();
  const size_t missing = result->size() - dims.size();
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const Factors& factors = repetition->axes()[axis];
    if (!has_repeat(factors)) continue;
    if (!std::ranges::all_of(factors, &Repetition::Factor::repeats) ||
        !another_spans(op, slot, missing + axis))
      return false;
    dims[axis] = 1;
  }
  // Leading axes of size 1 need no RESHAPE, if another operand gives the result its rank.
  const Dims source = *repetition->source().shape();
  const auto has_full_rank = [&](Tensor operand) {
    return operand != op.operand(slot) && operand.shape() &&
           operand.shape()->size() == result->size();
  };
  if (source.size() < dims.size() && at_rank(source, dims.size()) == dims &&
      std::ranges::any_of(op.operands(), has_full_rank))
    dims = source;

  patch.offer(repetition->source(), source);
  const Factors order = joined_factors(repetition->axes());

  patch.set_operand(op, slot, repetition->without_repeats(patch, order, dims));
  return true;
}

/// The shapes of a BATCH_MATMUL one of whose operands, the shared one, is no longer repeated.
struct Grouping {
  Dims shared;
  Dims other;
  Factors order;  ///< Of the shared operand's factors.
  bool flips_shared = false;
};

/// The innermost repeats of the batch join the other operand's rows if `folds`. The kernel
/// broadcasts over the rest.
Grouping plan_grouping(const Repetition& repetition, Dims other_matrix, bool folds) {
  std::vector<Factors> axes = repetition.axes();
  const size_t batch_rank = axes.size() - 2;
  Grouping plan{.order = joined_factors(axes)};
  if (!Repetition::is_source_order(plan.order)) {
    std::swap(axes[batch_rank], axes.back());
    plan.flips_shared = Repetition::is_source_order(joined_factors(axes));
    if (!plan.flips_shared) axes = repetition.axes();
    plan.order = joined_factors(axes);
  }

  Factors batch = joined_factors(std::span(axes).first(batch_rank));
  for (; folds && !batch.empty() && batch.back().repeats(); batch.pop_back())
    other_matrix[0] = other_matrix[0] * batch.back().size;
  for (size_t i = 0; i < batch.size(); ++i) {
    if (i == 0 || batch[i].repeats() != batch[i - 1].repeats()) {
      plan.shared.push_back(1);
      plan.other.push_back(1);
    }
    plan.other.back() = plan.other.back() * batch[i].size;
    if (!batch[i].repeats()) plan.shared.back() = plan.other.back();
  }

  // A source that is a batch of these matrices, as a cache is, keeps its shape and is not copied.
  const Dims matrix{size_of_factors(axes[batch_rank]), size_of_factors(axes.back())};
  const Dims source = *repetition.source().shape();
  if (!has_repeat(batch) && source.size() >= 2 && source.size() <= 4 &&
      part(source, source.size() - 2) == matrix)
    plan.shared = plan.other = part(source, 0, source.size() - 2);
  plan.shared = plan.shared + matrix;
  plan.other = plan.other + other_matrix;
  return plan;
}

/// `tensor` in the shape `dims`, which has the same last axis. Where a SOFTMAX stands between two
/// grouped products, it runs in their shape, so that the RESHAPEs around it go.
Tensor in_grouped_shape(Patch& patch, Tensor tensor, const Dims& dims) {
  const Operator view = tensor.sole_producer(RESHAPE);
  const Operator softmax = (view ? viewed(view) : tensor).sole_producer(SOFTMAX);
  const Tensor scores = viewed(softmax[Role::input].producer(RESHAPE));
  if (scores && scores.shape() == dims && softmax.result().shape() &&
      softmax.result().shape()->back() == dims.back())
    return patch.copy(softmax, {scores})[0];
  return patch.reshape(tensor, dims);
}

bool group_by_operand(Patch& patch, Operator op, Role role) {
  const auto repetition = Repetition::of(op[role]);
  if (!repetition) return false;
  const bool is_right = role == Role::right;
  const Tensor other = op[is_right ? Role::left : Role::right];
  const Shape result = op.result().shape();
  // A hybrid kernel takes its weights as they are stored.
  if (!result || !other.shape() || other.type() != op[role].type() ||
      !other.is_uniformly_encoded() || !op.result().is_uniformly_encoded())
    return false;
  const size_t batch_rank = result->size() - 2;
  const Dims other_dims = at_rank(*other.shape(), result->size());
  const Dims shared_dims = at_rank(*op[role].shape(), result->size());
  const std::span axes(repetition->axes());
  if (part(other_dims, 0, batch_rank) != part(shared_dims, 0, batch_rank) ||
      has_repeat(joined_factors(axes.last(2))) || !has_repeat(joined_factors(axes)))
    return false;

  const bool folds = is_right && !op.options<schema::BatchMatMulOptions>().adjoint_lhs();
  const Grouping plan = plan_grouping(*repetition, part(other_dims, batch_rank), folds);
  patch.offer(repetition->source(), *repetition->source().shape());
  // A SHAPE of the other operand would keep the old SOFTMAX beside the new one.
  const bool reads_other_shape = !patch.can_reshape_to(*result);
  patch.offer(other, *other.shape());

  Tensors operands{repetition->without_repeats(patch, plan.order, plan.shared),
                   reads_other_shape ? patch.reshape(other, plan.other)
                                     : in_grouped_shape(patch, other, plan.other)};
  if (is_right) std::swap(operands[0], operands[1]);
  Record options = op.node().options;
  if (plan.flips_shared) {
    const std::string_view adjoint = is_right ? "adjoint_rhs" : "adjoint_lhs";
    options = patch.with_option(op, adjoint, options.scalar(adjoint) == 0 ? 1 : 0);
  }
  const Tensor grouped = patch.copy(op, operands, options)[0];
  patch.replace(op, {grouped});
  return true;
}

}  // namespace

// f(x, REPEAT(y))  ->  f(x, y), where f broadcasts, and x spans the axes along which y repeats.
void sink_broadcasts(Patch& patch, Operator op) {
  if (!op.has(Trait::elementwise) || !op.has(Trait::broadcasts)) return;
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
    if (sink_into_operand(patch, op, slot)) return;
  }
}

// BATCH_MATMUL(q[h*g,m,d], REPEAT(k[h,d,n]))  ->  RESHAPE(BATCH_MATMUL(RESHAPE(q, [h,g*m,d]), k)).
// Each row of a product depends on one row of the left operand, so the g matrices that meet the
// same k are one taller matrix. Every sum has the terms that it had, so quantised ones are exact.
void group_matmuls(Patch& patch, Operator op) {
  if (!group_by_operand(patch, op, Role::right)) group_by_operand(patch, op, Role::left);
}

}  // namespace shaper::rewrite
