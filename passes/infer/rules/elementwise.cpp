// Operators that work element by element, or that keep their input's shape.

#include <cmath>
#include <map>

#include "ir/tensor/quantization.h"
#include "passes/infer/algorithm.h"
#include "passes/infer/custom_options.h"
#include "passes/infer/rule.h"
#include "passes/infer/rules/common.h"
#include "passes/infer/rules/kernel_checks.h"
#include "passes/infer/shapes/axes.h"
#include "passes/infer/shapes/combine.h"
#include "passes/infer/values/evaluate.h"
#include "passes/infer/values/functions.h"

namespace shaper {

using namespace ops;
using enum TensorType;

namespace {

/// The builtin operator that computes what a node does.
OpCode arithmetic_of(const Node& node) {
  return node.code == OpCode::CUSTOM && tensorflow_name(node) == "AddV2" ? OpCode::ADD : node.code;
}

void binary_elements(Operation& op, bool gives_bool) {
  if (!op.may_know(0) || !op.may_know(1) || op.type(0) != op.type(1)) return;
  if (!gives_bool && op.computed_type(0) != op.type(0)) return;
  const View a = op.view(0);
  const View b = op.view(1);
  if (!a || !b) return;
  const auto activation = op.node().activation();
  const OpCode code = arithmetic_of(op.node());
  const TensorType type = op.type(0);
  const bool rounds = op.may_round() && type == FLOAT32;
  op.elements([&](const Index& i) {
    const Element x = a.broadcast(i);
    const Element y = b.broadcast(i);
    return values::activate(
        activation, type,
        rounds ? values::rounded_binary(code, x, y) : values::binary(code, type, x, y));
  });
}

/// With LiteRT's tolerance.
bool has_power_of_two_scale(const Value& value) {
  const auto scales = Quantization(value).scales();
  if (scales.size() != 1) return false;
  const float exponent = std::log2(scales[0]);
  return std::abs(exponent - std::round(exponent)) < 1e-3F;
}

/// LiteRT has a kernel of its own for this ADD, which does not broadcast. That of SUB does.
bool is_power_of_two_add(const Operation& op) {
  const Node& node = op.node();
  if (node.code != OpCode::ADD || op.type(0) != INT16 || !node.options ||
      !node.options.as<schema::AddOptions>().pot_scale_int16() || !node.results[0])
    return false;
  return has_power_of_two_scale(op.operand(0)) && has_power_of_two_scale(op.operand(1)) &&
         has_power_of_two_scale(op.rule().module()[op.ref().graph][node.results[0]]);
}

Shape binary_shape(Operation& op) {
  if (op.code() != OpCode::CUSTOM && !info(op.code()).has(Trait::broadcasts))
    return shapes::unify(op, op.shape(0), op.shape(1));
  Shape shape = shapes::broadcast(op, op.shape(0), op.shape(1));
  if (is_power_of_two_add(op)) {
    for (const size_t slot : {0U, 1U}) {
      check_size(op, equal(element_count(op.shape(slot)), element_count(shape)),
                 "with INT16 scales that are powers of two, it does not broadcast");
    }
  }
  return shape;
}

/// The order of a float sum is the kernel's own affair.
bool can_sum(const Operation& op, TensorType type) {
  return is_index_type(type) || (type == FLOAT32 && op.may_round());
}

bool holds_one_element(const Shape& shape) { return element_count(shape) == 1; }

Shape selection_shape(Op<Selection>& op) {
  const Shape& condition = op.shape(op.condition);
  const bool all_single = holds_one_element(condition) &&
                          holds_one_element(op.shape(op.when_true)) &&
                          holds_one_element(op.shape(op.when_false));
  // LiteRT keeps the stored shape when there is but one element all round.
  if (all_single && holds_one_element(op.stored_shape().shape())) return op.stored_shape().shape();
  if (all_single || op.code() == OpCode::SELECT_V2) {
    return shapes::broadcast(
        op, condition, shapes::broadcast(op, op.shape(op.when_true), op.shape(op.when_false)));
  }
  Shape shape = shapes::unify(op, op.shape(op.when_true), op.shape(op.when_false));
  if (!condition || condition->empty()) return shape;
  if (condition->size() > 1) return shapes::unify(op, shape, condition);
  if (shape)
    op.same(condition->front(), op.dim(op.when_true, 0), "a vector condition selects along axis 0");
  return shape;
}

}  // namespace

void Algorithm::visit(Op<Unary>& op) {
  const bool is_complex = op.type(op.input) == COMPLEX64 || op.type(op.input) == COMPLEX128;
  if (is_complex && op.code() == OpCode::STABLEHLO_ABS) return visit_as<ComplexPart>(op);
  const TensorType type = op.computed_type(op.input);
  op.result(op.shape(op.input), type);
  if (const View x = op.view(op.input); x && type == op.type(op.input)) {
    const bool rounds = op.may_round() && type == FLOAT32;
    op.elements([&](const Index& i) {
      return rounds ? values::rounded_unary(op.node(), x[i]) : values::unary(op.code(), type, x[i]);
    });
  }
}

void Algorithm::visit(Op<Binary>& op) {
  op.result(binary_shape(op), op.computed_type(op.left));
  binary_elements(op, false);
}

void Algorithm::visit(Op<Comparison>& op) {
  op.result(binary_shape(op), BOOL);
  binary_elements(op, true);
}

void Algorithm::visit(Op<Selection>& op) {
  const Shape shape = selection_shape(op);
  op.result(shape, op.type(op.when_true));
  const View condition = op.view(op.condition);
  if (!condition || !shape) return;
  const View a = op.view(op.when_true);
  const View b = op.view(op.when_false);
  const bool by_rows =
      op.code() == OpCode::SELECT && condition.sizes().size() == 1 && shape->size() > 1;
  op.elements([&](const Index& i) {
    return values::select(by_rows ? condition[{i[0]}] : condition.broadcast(i), a.broadcast(i),
                          b.broadcast(i));
  });
}

void Algorithm::visit(Op<ADD_N>& op) {
  Shape shape = op.shape(0);
  for (size_t slot = 1; slot < op.operand_count(); ++slot)
    shape = shapes::unify(op, shape, op.shape(slot));
  op.result(shape, op.computed_type(0));
  if (!can_sum(op, op.type(0))) return;
  const std::vector<View> terms = views(op);
  if (terms.empty()) return;
  op.elements([&](const Index& i) {
    Element sum{.dim = 0};
    for (const View& term : terms) sum = values::binary(OpCode::ADD, op.type(0), sum, term[i]);
    return sum;
  });
}

void Algorithm::visit(Op<PRELU>& op) {
  // Where LiteRT runs, this is the input's shape; luci lets alpha enlarge it.
  const Shape shape = shapes::broadcast(op, op.shape(op.input), op.shape(op.alpha));
  if (shape) check_shape(op, op.input, *shape);
  op.result(shape, op.computed_type(op.input));
  if (op.may_round()) binary_elements(op, false);
}

void Algorithm::visit(Op<STABLEHLO_CLAMP>& op) {
  const Shape& input = op.shape(op.input);
  for (const size_t bound : {op.low, op.high}) {
    if (input && !holds_one_element(op.shape(bound))) check_shape(op, bound, *input);
  }
  op.result(input, op.type(op.input));
}

void Algorithm::visit(Op<SameShape>& op) {
  op.result(op.shape(op.input), op.computed_type(op.input));
}

void Algorithm::visit(Op<CUMSUM>& op) {
  const TensorType type = op.type(op.input);
  op.result(op.shape(op.input), op.computed_type(op.input));
  const auto axis = known_axis(op, op.axis, op.shape(op.input));
  const View x = op.view(op.input);
  if (!axis || !x || !can_sum(op, type)) return;
  const int64_t length = x.sizes()[*axis];
  const auto place = [&](int64_t step) {
    return op.options().reverse() ? length - 1 - step : step;
  };
  // For each line along the axis, the sums of its first 0, 1, 2, ... terms.
  std::map<Index, Elements> lines;
  op.elements([&](Index i) {
    const int64_t terms = place(std::exchange(i[*axis], 0)) + (op.options().exclusive() ? 0 : 1);
    Elements& sums = lines.try_emplace(i, Elements{{.dim = 0}}).first->second;
    while (std::ssize(sums) <= terms) {
      i[*axis] = place(std::ssize(sums) - 1);
      sums.push_back(values::binary(OpCode::ADD, type, sums.back(), x[i]));
    }
    return sums[static_cast<size_t>(terms)];
  });
}

void Algorithm::visit(Op<Conversion>& op) {
  const auto* cast =
      op.code() == OpCode::CAST ? &op.node().options.as<schema::CastOptions>() : nullptr;
  const TensorType type =
      op.stored_type(cast == nullptr ? FLOAT32 : from_wire(cast->out_data_type()));
  op.result(op.shape(op.input), type);
  if (const View x = op.view(op.input)) {
    op.elements([&](const Index& i) { return values::cast(op.type(op.input), type, x[i]); });
  }
}

void Algorithm::visit(Op<QUANTIZE>& op) { op.result(op.shape(op.input), op.stored_type(INT8)); }

void Algorithm::visit(Op<DEQUANTIZE>& op) {
  op.result(op.shape(op.input), op.stored_type(FLOAT32));
}

void Algorithm::visit(Op<BUCKETIZE>& op) { op.result(op.shape(op.input), INT32); }

void Algorithm::visit(Op<ComplexPart>& op) {
  op.result(op.shape(op.input), op.type(op.input) == COMPLEX128 ? FLOAT64 : FLOAT32);
}

void Algorithm::visit(Op<BITCAST>& op) {
  const TensorType type = op.stored_type(op.type(op.input));
  const auto from = static_cast<int64_t>(byte_width(op.type(op.input)));
  const auto to = static_cast<int64_t>(byte_width(type));
  Shape shape = from == 0 || to == 0 ? unranked : op.shape(op.input);
  if (shape && from > to) shape->push_back(from / to);
  if (shape && from < to) {
    op.same(op.dim(op.input, -1), to / from,
            "the last axis must hold one element of the wider type");
    shape->pop_back();
  }
  op.result(shape, type);
}

}  // namespace shaper
