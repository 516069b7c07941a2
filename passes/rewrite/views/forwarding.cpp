// Changes of layout move down past elementwise operators. There they meet others to merge with,
// and the elementwise operators meet a producer to fuse into. No step adds an operator.

#include <algorithm>

#include "passes/edit/reshape_target.h"
#include "passes/infer/shapes/axes.h"
#include "passes/rewrite/fusions/fusion.h"
#include "passes/rewrite/shapes/flexible_operator.h"
#include "passes/rewrite/table.h"
#include "passes/rewrite/views/elementwise_group.h"
#include "passes/rewrite/views/view.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;

/// The longest run that merges is TRANSPOSE, RESHAPE, TRANSPOSE. To carry each operator of a chain
/// past a longer one would take quadratic time.
constexpr int longest_run_passed = 3;

bool ends_long_run(Operator op) {
  for (int length = 0; length <= longest_run_passed; ++length) {
    if (!is_reshape_or_transpose(op)) return false;
    op = op[Role::input].producer();
  }
  return true;
}

/// Whether the FULLY_CONNECTED after `op` may take it over, which a change of layout between the
/// two would prevent.
bool awaits_fusion(const Patch& patch, Operator op) {
  if ((!op.is(ADD) && !op.is(MUL)) || op.activation() != Activation::NONE ||
      !op.result().is_float() || !op.result().has_one_reader())
    return false;
  const Operator reader = patch.reader(op.result().value().uses[0]);
  return reader.is(FULLY_CONNECTED) && reader[Role::weights].is_plain_constant() &&
         std::ranges::any_of(op.operands(), &Tensor::is_plain_constant);
}

/// Whether `op` is a scale or shift that the layer before it can take over.
bool meets_layer(Operator op) {
  const auto step = fusion::channel_step(op, op.is(MUL) ? MUL : ADD);
  if (!step || !step->input.has_one_reader()) return false;
  const Operator layer = step->input.producer();
  return layer && layer.slot(Role::bias) != SIZE_MAX && layer.activation() == Activation::NONE &&
         fusion::are_plain_weights(layer.operand(1));
}

/// Whether `op` would get a rank that `merge_axes` then takes from it again.
bool would_unmerge_axes(const Patch& patch, Operator op, Tensor input) {
  const auto is_high = [](Tensor tensor) { return tensor.rank() > common_rank; };
  return options_of(patch).has(Flag::merge_axes) && is_high(input) && !is_high(op.result());
}

/// Moves the change of layout at the entries of the group that ends in `op` to its end.
void forward_past(Patch& patch, Operator op, ElementwiseGroup::Kind kind) {
  const auto group = ElementwiseGroup::ending_in(patch, op.result(), kind);
  if (!group || !group->frees_an_entry() || ends_long_run(group->entry()) ||
      awaits_fusion(patch, op) || would_unmerge_axes(patch, op, group->entry()[Role::input]))
    return;
  const Operator entry = group->entry();
  Tensors operands = entry.operands();
  const Tensor hoisted = group->hoist(patch);
  if (meets_layer(hoisted.producer())) patch.leave_untimed();
  operands[entry.slot(Role::input)] = hoisted;
  patch.become(op, entry.code(), operands, entry.node().options);
}

/// The group that only `op` reads. Its entries need not go, as their copy merges with `op`.
std::optional<ElementwiseGroup> group_before(const Patch& patch, Operator op,
                                             ElementwiseGroup::Kind kind) {
  return op[Role::input].has_one_reader()
             ? ElementwiseGroup::ending_in(patch, op[Role::input], kind)
             : std::nullopt;
}

void forward_into_reshape(Patch& patch, Operator op) {
  const auto group = group_before(patch, op, ElementwiseGroup::Kind::reshape);
  if (!group || !can_reshape_instead(op, group->entry()[Role::input])) return;
  patch.set_operand(op, Role::input, group->hoist(patch));
}

void forward_into_transpose(Patch& patch, Operator op) {
  const auto group = group_before(patch, op, ElementwiseGroup::Kind::transpose);
  const auto own = group ? permutation_of(op) : std::nullopt;
  if (!group || !own) return;
  become_transpose(patch, op, group->hoist(patch), compose(group->permutation(), *own));
}

/// A RESHAPE that leaves all axes up to the last reduced one alone only regroups the means.
void forward_past_mean(Patch& patch, Operator op) {
  const Operator reshape = op[Role::input].sole_producer(RESHAPE);
  const Tensor input = viewed(reshape);
  if (!input.is_float() || !op.options<schema::ReducerOptions>().keep_dims() ||
      !same_encoding(input, op.result()) || ends_long_run(reshape))
    return;
  const Shape before = input.shape();
  const Shape after = reshape.result().shape();
  const auto axes = op[Role::axes].numbers();
  if (!before || !after || !axes || before->size() != after->size() ||
      !portable_target(op.result().shape()))
    return;
  size_t kept = 0;
  for (const int64_t axis : *axes) kept = std::max(kept, shapes::axis_of(axis, after->size()) + 1);
  // With a size of 0 among the kept ones, the others need not have equal products.
  if (part(*before, 0, kept) != part(*after, 0, kept) ||
      product(part(*before, kept)) != product(part(*after, kept)))
    return;
  const Tensor mean = patch.op(MEAN, {input, op[Role::axes]}, op.node().options, op.result());
  become_reshape(patch, op, mean);
}

}  // namespace

// f(RESHAPE(x))  ->  RESHAPE(f(x)), for an ElementwiseGroup f, and for a MEAN over axes that stay
// as they are. RESHAPE(f(RESHAPE(x)))  ->  RESHAPE(f(x)), even where others read the inner one.
void forward_reshape_to_unaryop(Patch& patch, Operator op) {
  if (op.is(MEAN)) return forward_past_mean(patch, op);
  if (op.is(RESHAPE)) return forward_into_reshape(patch, op);
  forward_past(patch, op, ElementwiseGroup::Kind::reshape);
}

// f(TRANSPOSE(x, p))  ->  TRANSPOSE(f(x), p), for an ElementwiseGroup f, whose constants are
// transposed back. TRANSPOSE(f(TRANSPOSE(x, p)), q)  ->  TRANSPOSE(f(x), p o q), even where others
// read the inner one.
void forward_transpose_op(Patch& patch, Operator op) {
  if (op.is(TRANSPOSE)) return forward_into_transpose(patch, op);
  forward_past(patch, op, ElementwiseGroup::Kind::transpose);
}

}  // namespace shaper::rewrite
