// Operators that join, split or slice tensors.

#include <algorithm>

#include "passes/infer/algorithm.h"
#include "passes/infer/rules/common.h"
#include "passes/infer/rules/kernel_checks.h"
#include "passes/infer/shapes/axes.h"
#include "passes/infer/shapes/combine.h"
#include "passes/infer/shapes/slice.h"

namespace shaper {

using namespace ops;
using shapes::Cut;

namespace {

void concatenate(Operation& op, int64_t axis) {
  std::vector<Shape> parts;
  parts.reserve(op.operand_count());
  for (size_t slot = 0; slot < op.operand_count(); ++slot) parts.push_back(op.shape(slot));
  op.result(shapes::concatenate(op, parts, axis), op.computed_type(0));
  if (op.node().activation() != schema::ActivationFunctionType::NONE) return;
  const std::vector<View> known = views(op);
  if (known.empty()) return;
  op.elements([&](Index i) {
    if (parts[0] == Dims{}) return known[static_cast<size_t>(i[0])].first();
    const size_t joined = shapes::axis_of(axis, i.size());
    size_t slot = 0;
    for (; i[joined] >= op.dim(slot, axis).offset(); ++slot)
      i[joined] -= op.dim(slot, axis).offset();
    return known[slot][i];
  });
}

void take(Operation& op, size_t input, size_t result, const shapes::Cuts& cuts) {
  op.result(result, shapes::sizes_of(cuts), op.type(input));
  const View x = op.view(input);
  if (!x || !std::ranges::all_of(cuts, [](const Cut& cut) {
        return cut.start.is_number() && cut.stride.is_number();
      }))
    return;
  const auto at = [&](const Index& i) {
    Index source;
    const int64_t* next = i.data();
    for (const Cut& cut : cuts) {
      const int64_t position = cut.kind == Cut::Kind::index ? 0 : *next++;
      if (cut.kind != Cut::Kind::new_axis)
        source.push_back((cut.start + cut.stride * position).number().value_or(-1));
    }
    return x[source];
  };
  op.elements(at, result);
}

/// Gives the results consecutive stretches of one axis, of these sizes.
void split(Operation& op, size_t input, size_t axis, const Dims& sizes, Cut::Kind kind) {
  shapes::Cuts cuts;
  for (const Dim size : *op.shape(input)) cuts.push_back({.count = size});
  cuts[axis].kind = kind;
  for (size_t i = 0; i < sizes.size(); ++i) {
    cuts[axis].count = sizes[i];
    take(op, input, i, cuts);
    cuts[axis].start = cuts[axis].start + sizes[i];
  }
}

void all_results(Operation& op, const Shape& shape, TensorType type) {
  for (size_t i = 0; i < op.result_count(); ++i) op.result(i, shape, type);
}

/// `stated` is the count in the options, where 0 means that they are absent.
size_t piece_count(const Operation& op, int32_t stated) {
  if (stated != 0 || op.result_count() == 0)
    op.expect_results(static_cast<size_t>(std::max(stated, 1)));
  return op.result_count();
}

Dims split_sizes(Op<SPLIT_V>& op, Dim whole, size_t count) {
  Dims sizes = op.integers(op.sizes, count);
  if (std::ranges::count(sizes, -1) > 1) fail<Contradiction>("only one dimension may be -1");
  Dim total = 0;
  for (const Dim size : sizes) total = total + size;
  const auto doubts = std::ranges::count_if(sizes, [](Dim size) { return range(size).min < 0; });
  const bool has_rest = std::ranges::count(sizes, -1) > 0;
  if (doubts == 0) op.same(total, whole, "the sizes must add up to the axis");
  for (Dim& size : sizes) {
    if (has_rest ? size != -1 : range(size).min >= 0) continue;
    size = has_rest || doubts == 1 ? whole - (total - size) : Dim::unknown();
  }
  return sizes;
}

}  // namespace

void Algorithm::visit(Op<CONCATENATION>& op) { concatenate(op, op.options().axis()); }

void Algorithm::visit(Op<STABLEHLO_CONCATENATE>& op) { concatenate(op, op.options().dimension()); }

void Algorithm::visit(Op<PACK>& op) {
  const auto count = static_cast<int64_t>(op.operand_count());
  if (const int32_t stated = op.options().values_count(); stated != 0)
    op.same(stated, count, "values_count must be the number of operands");
  Shape shape = op.shape(0);
  for (size_t slot = 1; slot < op.operand_count(); ++slot)
    shape = shapes::unify(op, shape, op.shape(slot));
  if (!shape) return op.result(unranked, op.type(0));
  const size_t axis = shapes::axis_of(op.options().axis(), shape->size() + 1);
  op.result(shapes::insert_axis(*shape, axis, count), op.type(0));
  const std::vector<View> known = views(op);
  if (known.empty()) return;
  op.elements([&](const Index& i) {
    return known[static_cast<size_t>(i[axis])][part(i, 0, axis) + part(i, axis + 1)];
  });
}

void Algorithm::visit(Op<UNPACK>& op) {
  const size_t count = piece_count(op, op.options().num());
  const Shape& input = op.shape(op.input);
  if (!input) return all_results(op, unranked, op.type(op.input));
  const size_t axis = shapes::axis_of(op.options().axis(), input->size());
  check_not_empty(op, op.input);
  op.same((*input)[axis], static_cast<int64_t>(count),
          "the axis must have an element for each result");
  split(op, op.input, axis, Dims(count, 1), Cut::Kind::index);
}

void Algorithm::visit(Op<SPLIT>& op) {
  const size_t count = piece_count(op, op.options().num_splits());
  const Shape& input = op.shape(op.input);
  const auto axis = known_axis(op, op.axis, input);
  if (!axis || !input)
    return all_results(op, count == 1 ? input : same_rank(input), op.type(op.input));
  const Dim pieces = static_cast<int64_t>(count);
  op.require(divides(pieces, (*input)[*axis]), "the axis must split evenly");
  split(op, op.input, *axis, Dims(count, floor_div((*input)[*axis], pieces)), Cut::Kind::range);
}

void Algorithm::visit(Op<SPLIT_V>& op) {
  const size_t count = piece_count(op, op.options().num_splits());
  const Shape& input = op.shape(op.input);
  const auto axis = known_axis(op, op.axis, input);
  if (!axis || !input)
    return all_results(op, count == 1 ? input : same_rank(input), op.type(op.input));
  split(op, op.input, *axis, split_sizes(op, (*input)[*axis], count), Cut::Kind::range);
}

void Algorithm::visit(Op<SLICE>& op) {
  Shape input = op.shape(op.input);
  if (!input) input = same_rank(op.integers(op.size));
  if (!input) return op.result(unranked, op.type(op.input));
  take(op, op.input, 0,
       shapes::slice(op, *input, op.integers(op.begin, input->size()),
                     op.integers(op.size, input->size())));
}

void Algorithm::visit(Op<STRIDED_SLICE>& op) {
  op.result(unranked, op.type(op.input));
  const Shape& input = op.shape(op.input);
  const auto begin = op.integers(op.begin);
  if (!input || !begin) return;
  const auto cuts = shapes::strided_slice(op, *input, *begin, op.integers(op.end, begin->size()),
                                          op.integers(op.strides, begin->size()), op.options());
  if (cuts) take(op, op.input, 0, *cuts);
}

}  // namespace shaper
