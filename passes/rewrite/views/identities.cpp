// Operators that give back their input. One stays where it alone keeps an output of the graph apart
// from an input or from another output, since each of those has a tensor and a name of its own.

#include "passes/rewrite/table.h"
#include "passes/rewrite/views/elementwise_group.h"
#include "passes/rewrite/views/view.h"

namespace shaper::rewrite {
namespace {

/// How many views in a row are searched for one that starts from the shape that the last ends in.
constexpr int most_views_undone = 4;

/// Whether every element of a constant is this number.
bool is_filled_with(Tensor constant, int number) {
  const TensorType type = constant.type();
  if (constant.is_quantized() || !(constant.is_float() || is_index_type(type)) ||
      !constant.is_plain_constant())
    return false;
  const size_t width = byte_width(type);
  const Bytes data =
      constant.data().first(static_cast<size_t>(element_count(constant.shape()).offset()) * width);
  for (size_t at = 0; at < data.size(); at += width) {
    if (type == TensorType::FLOAT32 ? load<float>(&data[at]) != static_cast<float>(number)
                                    : load_integer(type, &data[at]) != number)
      return false;
  }
  return true;
}

/// Bypasses a binary operator whose operand on one `side` is its neutral element, unless that
/// broadcasts the other one to a larger shape.
bool bypass_neutral(Patch& patch, Operator op, Role side, int neutral) {
  const Tensor constant = op[side];
  const Tensor input = op[side == Role::left ? Role::right : Role::left];
  return op.activation() == Activation::NONE &&
         (same_shape(op.result(), input) || constant.shape() == Dims{}) &&
         is_filled_with(constant, neutral) && bypass(patch, op.result(), input);
}

/// Bypasses a view, or the last of several, that ends in the shape that it started from.
bool bypass_views(Patch& patch, Operator op) {
  Tensor input = viewed(op);
  for (int views = 0; input && views < most_views_undone; ++views) {
    if (same_shape(op.result(), input) && bypass(patch, op.result(), input)) return true;
    input = viewed(input.producer());
  }
  return false;
}

void bypass_reshapes_around_group(Patch& patch, Operator op) {
  if (!viewed(op).has_one_reader()) return;
  const auto group =
      ElementwiseGroup::ending_in(patch, op[Role::input], ElementwiseGroup::Kind::reshape);
  if (!group || !same_shape(group->entry()[Role::input], op.result())) return;
  patch.replace(op.result(), group->hoist(patch));
}

}  // namespace

// ADD(x, 0)  ->  x, in either order. Only the sign of a zero can differ.
void remove_unnecessary_add(Patch& patch, Operator op) {
  if (!bypass_neutral(patch, op, Role::right, 0)) bypass_neutral(patch, op, Role::left, 0);
}

// MUL(x, 1)  ->  x, in either order.
void remove_unnecessary_mul(Patch& patch, Operator op) {
  if (!bypass_neutral(patch, op, Role::right, 1)) bypass_neutral(patch, op, Role::left, 1);
}

// DIV(x, 1)  ->  x.
void remove_unnecessary_div(Patch& patch, Operator op) {
  bypass_neutral(patch, op, Role::right, 1);
}

// CAST(x)  ->  x, where x has that type already.
void remove_unnecessary_cast(Patch& patch, Operator op) {
  bypass(patch, op.result(), op[Role::input]);
}

// RESHAPE(x)  ->  x, and RESHAPE(f(RESHAPE(x)))  ->  f(x) for elementwise f, where the result has
// the shape of x. SQUEEZE and EXPAND_DIMS count as RESHAPE, as with several dynamic sizes they
// cannot become one.
void remove_unnecessary_reshape(Patch& patch, Operator op) {
  if (!bypass_views(patch, op)) bypass_reshapes_around_group(patch, op);
}

// SLICE(x)  ->  x, where it takes the whole of each axis.
void remove_unnecessary_slice(Patch& patch, Operator op) { bypass_views(patch, op); }

// STRIDED_SLICE(x)  ->  x, where it takes the whole of each axis, forwards, and keeps the shape.
void remove_unnecessary_strided_slice(Patch& patch, Operator op) { bypass_views(patch, op); }

// SPLIT(axis, x) or SPLIT_V(x, sizes, axis)  ->  x, where there is one piece.
void remove_unnecessary_split(Patch& patch, Operator op) {
  if (op.node().results.size() == 1) bypass(patch, op.result(), op[Role::input]);
}

}  // namespace shaper::rewrite
