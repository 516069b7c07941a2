// SOFTMAX, from its decomposition:
//
//   e / SUM(e)  with  e = EXP((x - REDUCE_MAX(x)) * beta)
//
// The maximum only keeps EXP from overflowing, so a decomposition may leave it out.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "passes/infer/shapes/axes.h"
#include "passes/rewrite/fusions/pattern.h"
#include "passes/rewrite/table.h"
#include "passes/rewrite/views/view.h"

namespace shaper::rewrite {
namespace {

using namespace patterns;
using enum OpCode;

constexpr Slot exponentials{1};
constexpr Slot normalizer{2};
constexpr Slot inverse_temperature{3};

/// Looks through what keeps the elements and their order: a view, or a MAXIMUM with minus infinity.
Tensor under_identities(Tensor tensor) {
  constexpr int most_steps = 3;
  for (int step = 0; step < most_steps; ++step) {
    const Operator op = tensor.producer();
    if (is_reshape(op) || (op.is(MAXIMUM) && op.operand(1).single_float() == -INFINITY)) {
      tensor = op.operand(0);
    } else if (op.is(MAXIMUM) && op.operand(0).single_float() == -INFINITY) {
      tensor = op.operand(1);
    }
  }
  return tensor;
}

/// The axis along which `reduced` is such a reduction of `input`, in a shape that broadcasts back.
std::optional<size_t> axis_reduced(Tensor reduced, OpCode code, Tensor input) {
  const Operator op = under_identities(reduced).producer(code);
  const Shape dims = input.shape();
  const Shape kept = reduced.shape();
  if (op[Role::input] != input || !dims || !kept || dims->empty() || kept->size() > dims->size())
    return std::nullopt;
  const auto axes = op[Role::axes].numbers();
  if (!axes || axes->size() != 1) return std::nullopt;
  const size_t axis = shapes::axis_of(axes->front(), dims->size());
  Dims wanted = *dims;
  wanted[axis] = 1;
  return at_rank(*kept, dims->size()) == wanted ? std::optional(axis) : std::nullopt;
}

/// XNNPACK's SOFTMAX pays for each row, so on many short rows the parts are faster. Along another
/// axis than the last they work on whole vectors, unless few elements follow that axis.
bool is_faster_fused(const Dims& dims, size_t axis) {
  constexpr int64_t long_row = 32;
  constexpr int64_t few_rows = 64;
  constexpr int64_t long_transposed_row = 256;
  constexpr int64_t shortest_beside_few = 16;
  constexpr int64_t few_following = 4;
  const Range length = range(dims[axis]);
  if (axis + 1 < dims.size()) {
    const bool few_follow = range(product(part(dims, axis + 1))).max <= few_following;
    return length.min >= (few_follow ? shortest_beside_few : long_transposed_row);
  }
  // A dynamic size is taken for a long row, or for a batch of one.
  Dim rows = 1;
  for (const Dim size : part(dims, 0, axis)) rows = rows * size.number().value_or(1);
  return length.max >= long_row || range(rows).max <= few_rows;
}

struct Logits {
  Tensor input;
  float beta = 1;
};

Logits logits_under(Tensor exponent, size_t axis) {
  static const Pattern shifted = x - normalizer;
  static const Pattern pattern = shifted | shifted * constant(inverse_temperature);
  const auto beta_of = [](const Match& found) {
    return found[inverse_temperature] ? found[inverse_temperature].single_float().value_or(0) : 1;
  };
  const Operator op = exponent.producer();
  if (!op || op.activation() != Activation::NONE) return {exponent};
  const auto match = find(pattern, op, [&](const Match& found) {
    return same_shape(found[x], exponent) && std::isnormal(beta_of(found)) && beta_of(found) > 0 &&
           axis_reduced(found[normalizer], REDUCE_MAX, found[x]) == axis;
  });
  return match ? Logits{(*match)[x], beta_of(*match)} : Logits{exponent};
}

}  // namespace

// The formula above  ->  SOFTMAX(x), between two TRANSPOSEs if the axis is not the last.
void fuse_softmax(Patch& patch, Operator op) {
  static const Pattern powers = named(exponentials, patterns::op(EXP, {x}));
  static const Pattern pattern = powers / normalizer | powers * (1 / Pattern(normalizer));
  std::optional<size_t> axis;
  const auto match = find(pattern, op, [&](const Match& found) {
    const Value& value = found[exponentials].value();
    if (value.uses.size() != 2 || value.is_output() || !found[normalizer].has_one_reader())
      return false;
    axis = axis_reduced(found[normalizer], SUM, found[exponentials]);
    return axis && same_shape(found[x], op.result());
  });
  if (!match || op.activation() != Activation::NONE ||
      options_of(patch).has(Flag::decompose_softmax))
    return;
  const Dims dims = *op.result().shape();
  if (!is_faster_fused(dims, *axis)) return;

  const auto [input, beta] = logits_under((*match)[x], *axis);
  const Record options = patch.make(schema::CreateSoftmaxOptions, beta);
  if (*axis + 1 == dims.size()) {
    patch.become(op, SOFTMAX, {input}, options);
    return;
  }
  std::vector<int64_t> order(dims.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[*axis], order.back());
  const Tensor swap = patch.int32s(order);
  const Tensor rows = patch.op(SOFTMAX, {patch.op(TRANSPOSE, {input, swap})}, options);
  patch.become(op, TRANSPOSE, {rows, swap});
}

}  // namespace shaper::rewrite
