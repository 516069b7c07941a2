// Operators that give back their input. One stays where it alone keeps an output of the graph apart
// from an input or from another output, since each of those has a tensor and a name of its own.

#include "passes/rewrite/movement.h"
#include "passes/rewrite/table.h"
#include "passes/rewrite/views/region.h"

namespace shaper::rewrite {
namespace {

using layout::bypass;
using layout::Region;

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
bool bypass_neutral(Rewriter& rewriter, Operator op, Role side, int neutral) {
  const Tensor constant = op[side];
  const Tensor input = op[side == Role::left ? Role::right : Role::left];
  return op.activation() == Activation::NONE &&
         (same_shape(op.result(), input) || constant.shape() == Dims{}) &&
         is_filled_with(constant, neutral) && bypass(rewriter, op.result(), input);
}

/// Bypasses a view, or the last of several, that ends in the shape that it started from.
bool bypass_views(Rewriter& rewriter, Operator op) {
  Tensor input = layout::viewed(op);
  for (int views = 0; input && views < most_views_undone; ++views) {
    if (same_shape(op.result(), input) && bypass(rewriter, op.result(), input)) return true;
    input = layout::viewed(input.producer());
  }
  return false;
}

bool bypass_reshapes_around_region(Rewriter& rewriter, Operator op) {
  if (!layout::viewed(op).has_one_reader()) return false;
  const auto region = Region::ending_in(rewriter, op[Role::input], Region::Kind::reshape);
  if (!region || !same_shape(region->entry()[Role::input], op.result())) return false;
  rewriter.replace(op.result(), region->hoist(rewriter));
  return true;
}

}  // namespace

// ADD(x, 0)  ->  x, in either order. Only the sign of a zero can differ.
bool remove_unnecessary_add(Rewriter& rewriter, Operator op) {
  return bypass_neutral(rewriter, op, Role::right, 0) ||
         bypass_neutral(rewriter, op, Role::left, 0);
}

// MUL(x, 1)  ->  x, in either order.
bool remove_unnecessary_mul(Rewriter& rewriter, Operator op) {
  return bypass_neutral(rewriter, op, Role::right, 1) ||
         bypass_neutral(rewriter, op, Role::left, 1);
}

// DIV(x, 1)  ->  x.
bool remove_unnecessary_div(Rewriter& rewriter, Operator op) {
  return bypass_neutral(rewriter, op, Role::right, 1);
}

// CAST(x)  ->  x, where x has that type already.
bool remove_unnecessary_cast(Rewriter& rewriter, Operator op) {
  return bypass(rewriter, op.result(), op[Role::input]);
}

// RESHAPE(x)  ->  x, and RESHAPE(f(RESHAPE(x)))  ->  f(x) for elementwise f, where the result has
// the shape of x. SQUEEZE and EXPAND_DIMS count as RESHAPE, as with several dynamic sizes they
// cannot become one.
bool remove_unnecessary_reshape(Rewriter& rewriter, Operator op) {
  return bypass_views(rewriter, op) || bypass_reshapes_around_region(rewriter, op);
}

// SLICE(x)  ->  x, where it takes the whole of each axis.
bool remove_unnecessary_slice(Rewriter& rewriter, Operator op) {
  return bypass_views(rewriter, op);
}

// STRIDED_SLICE(x)  ->  x, where it takes the whole of each axis, forwards, and keeps the shape.
bool remove_unnecessary_strided_slice(Rewriter& rewriter, Operator op) {
  return bypass_views(rewriter, op);
}

// SPLIT(axis, x) or SPLIT_V(x, sizes, axis)  ->  x, where there is one piece.
bool remove_unnecessary_split(Rewriter& rewriter, Operator op) {
  return op.node().results.size() == 1 && bypass(rewriter, op.result(), op[Role::input]);
}

}  // namespace shaper::rewrite
