// Other ways to write FLOAT32 arithmetic.

#include <algorithm>
#include <cmath>

#include "passes/rewrite/fusions/fusion.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using namespace fusion;
using enum OpCode;

constexpr int64_t most_expanded_elements = int64_t{1} << 20U;

/// The elements of a tensor of sizes `from`, repeated to fill `to`, of equal rank and not empty.
std::vector<float> expanded(std::vector<float> elements, const Dims& from, const Dims& to) {
  size_t block = 1;
  for (size_t axis = to.size(); axis-- > 0;) {
    const auto size = static_cast<size_t>(to[axis].offset());
    if (from[axis] != to[axis]) {
      std::vector<float> repeated;
      repeated.reserve(elements.size() * size);
      for (size_t begin = 0; begin < elements.size(); begin += block) {
        const auto run = std::span(elements).subspan(begin, block);
        for (size_t i = 0; i < size; ++i) repeated.insert(repeated.end(), run.begin(), run.end());
      }
      elements = std::move(repeated);
    }
    block *= size;
  }
  return elements;
}

}  // namespace

// (x * a) / b  ->  x * (a / b), and  b / (x * a)  ->  (b / a) / x,  for single numbers a and b.
// The quotient has the higher of their ranks, so it broadcasts as they did. It must neither
// overflow nor vanish.
void fuse_mul_with_div(Patch& patch, Operator op) {
  const bool divides_product = op[Role::right].is_plain_constant();
  const Tensor constant = op[divides_product ? Role::right : Role::left];
  const Operator mul = op[divides_product ? Role::left : Role::right].sole_producer(MUL);
  const auto step = with_constant(mul);
  if (!step || mul.activation() != Activation::NONE || !is_clamp(op.activation())) return;
  const auto a = step->constant.single_float();
  const auto b = constant.single_float();
  if (!a || !b || !std::isnormal(*a) || !std::isnormal(*b)) return;
  const float quotient = divides_product ? *a / *b : *b / *a;
  if (!std::isnormal(quotient)) return;

  const Dims ones(std::max(constant.rank(), step->constant.rank()), Dim(1));
  const Tensor merged = patch.floats(ones, {&quotient, 1});
  if (divides_product) {
    patch.become(op, MUL, {step->input, merged},
                 patch.make(schema::CreateMulOptions, op.activation()));
  } else {
    patch.become(op, DIV, {merged, step->input}, op.node().options);
  }
}

// x / SQRT(y)  ->  x * RSQRT(y), unless the root is needed anyway.
// A constant x is left to fuse_rsqrt, which needs no MUL for the usual 1.
void transform_sqrt_div_to_rsqrt_mul(Patch& patch, Operator op) {
  const Tensor x = op[Role::left];
  const Tensor y = op[Role::right].sole_producer(SQRT)[Role::input];
  if (!x.is_float() || !y.is_float() || x.is_plain_constant() || !is_clamp(op.activation())) return;
  const Tensor reciprocal = patch.op(RSQRT, {y});
  patch.become(op, MUL, {x, reciprocal}, patch.make(schema::CreateMulOptions, op.activation()));
}

// x - c  ->  x + (-c), which is exact.
void replace_sub_with_add(Patch& patch, Operator op) {
  const Tensor constant = op[Role::right];
  const Shape shape = constant.shape();
  if (!shape || !are_plain_weights(constant) || !is_clamp(op.activation()) ||
      !patch.budget().spend_on_copy(constant))
    return;
  auto elements = constant.floats().value_or(std::vector<float>{});
  for (float& element : elements) element = -element;
  patch.become(op, ADD, {op[Role::left], patch.floats(*shape, elements)},
               patch.make(schema::CreateAddOptions, op.activation(), true));
}

// OP(x, c)  ->  OP(x, c repeated to the result's shape), for back ends that cannot broadcast.
// That shape must be static. A constant of lower rank, such as a scalar or a bias, stays.
void expand_broadcast_const(Patch& patch, Operator op) {
  const Shape full = op.result().shape();
  const int64_t count = element_count(full).number().value_or(0);
  if (!full || count <= 0 || count > most_expanded_elements) return;
  for (const Role side : {Role::left, Role::right}) {
    const Tensor constant = op[side];
    const Shape shape = constant.shape();
    if (!shape || shape->size() != full->size() || shape == full) continue;
    if (auto elements = constant.floats()) {
      if (!patch.budget().spend(static_cast<double>(count) * sizeof(float), 0)) return;
      return patch.set_operand(op, side,
                               patch.floats(*full, expanded(std::move(*elements), *shape, *full)));
    }
  }
}

}  // namespace shaper::rewrite
