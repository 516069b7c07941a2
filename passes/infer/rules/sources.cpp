// Operators that make a tensor from sizes, or sizes from a tensor.

#include <cmath>

#include "passes/infer/algorithm.h"
#include "passes/infer/rules/common.h"
#include "passes/infer/rules/kernel_checks.h"
#include "passes/infer/shapes/combine.h"
#include "passes/infer/values/evaluate.h"
#include "passes/infer/values/integers.h"
#include "passes/infer/values/reals.h"

namespace shaper {

using namespace ops;
using enum TensorType;

namespace {

void sizes_result(Operation& op, const Shape& sizes, Dim length, TensorType type) {
  op.result(Dims{sizes ? std::ssize(*sizes) : length}, type);
  if (sizes)
    op.elements(
        [&](const Index& i) { return Element{.dim = (*sizes)[static_cast<size_t>(i[0])]}; });
}

Dim integer_range_length(Op<RANGE>& op) {
  const Dim span = op.integer(op.limit) - op.integer(op.start);
  const Dim delta = op.integer(op.delta);
  op.require(not_equal(delta, 0), "delta must not be zero");
  const Range sign = range(delta);
  if (sign.min < 0 && sign.max > 0) return Dim::unknown();
  const Dim distance = sign.min >= 0 ? span : -span;
  op.require(at_least(distance, 0), "delta must lead from the start to the limit");
  return ceil_div(distance, sign.min >= 0 ? delta : -delta);
}

Dim real_range_length(Op<RANGE>& op) {
  using enum OpCode;
  const Element span =
      values::binary(SUB, FLOAT32, op.view(op.limit).first(), op.view(op.start).first());
  const Element steps = values::binary(DIV, FLOAT32, span, op.view(op.delta).first());
  return values::truncate(values::unary(CEIL, FLOAT32, steps));
}

/// The kernel adds delta again and again, and rounds each time.
void real_range(Op<RANGE>& op) {
  op.result(Dims{real_range_length(op)}, FLOAT32);
  if (!op.may_round()) return;
  const Element delta = op.view(op.delta).first();
  Element value = op.view(op.start).first();
  int64_t steps = 0;
  op.elements([&](const Index& i) {
    for (; steps < i[0]; ++steps) value = values::binary(OpCode::ADD, FLOAT32, value, delta);
    return value;
  });
}

}  // namespace

void Algorithm::visit(Op<SHAPE>& op) {
  sizes_result(op, op.shape(op.input), Dim::unknown(), index_type(op, op.options().out_type()));
}

void Algorithm::visit(Op<RANK>& op) {
  op.result(Dims{}, INT32);
  if (const Shape& input = op.shape(op.input))
    op.elements([&](const Index&) { return Element{.dim = std::ssize(*input)}; });
}

void Algorithm::visit(Op<BROADCAST_ARGS>& op) {
  sizes_result(op, shapes::broadcast(op, op.integers(op.left), op.integers(op.right)),
               max(op.dims<1>(op.left)[0], op.dims<1>(op.right)[0]), op.type(op.left));
}

void Algorithm::visit(Op<FILL>& op) {
  check_element_count(op, op.fill, 1);
  op.result(op.integers(op.output_shape), op.type(op.fill));
  if (const View fill = op.view(op.fill)) op.elements([&](const Index&) { return fill.first(); });
}

void Algorithm::visit(Op<RANGE>& op) {
  for (const size_t slot : {op.start, op.limit, op.delta}) check_element_count(op, slot, 1);
  const TensorType type = op.type(op.start);
  if (type == FLOAT32) return real_range(op);
  if (!is_index_type(type)) return op.result(unknown_dims(1), type);
  op.result(Dims{integer_range_length(op)}, type);
  const Dim start = op.integer(op.start);
  const Dim delta = op.integer(op.delta);
  op.elements([&](const Index& i) { return Element{.dim = start + delta * i[0]}; });
}

void Algorithm::visit(Op<Random>& op) {
  op.result(op.integers(op.output_shape), op.stored_type(FLOAT32));
}

void Algorithm::visit(Op<MULTINOMIAL>& op) {
  check_not_empty(op, op.logits, 1);
  op.result({{op.dims<2>(op.logits)[0], op.integer(op.samples)}}, op.stored_type(INT64));
}

void Algorithm::visit(Op<SKIP_GRAM>& op) { op.result(unknown_dims(1), STRING); }

void Algorithm::visit(Op<FromFile>& op) { op.results_from_file(); }

void Algorithm::visit(Op<NoOperator>& op) { op.results_from_file(); }

}  // namespace shaper
