// Operators that reorder, repeat or pad the elements of one tensor.

#include <algorithm>

#include "passes/infer/algorithm.h"
#include "passes/infer/rules/common.h"
#include "passes/infer/rules/kernel_checks.h"
#include "passes/infer/shapes/axes.h"
#include "passes/infer/shapes/combine.h"
#include "passes/infer/shapes/window.h"
#include "passes/infer/values/evaluate.h"

namespace shaper {

using namespace ops;

namespace {

void check_mirror_paddings(Operation& op, const Dims& input, const Dims& paddings) {
  const auto mode = op.node().options.as<schema::MirrorPadOptions>().mode();
  const Dim border = mode == schema::MirrorPadMode::REFLECT ? 1 : 0;
  for (size_t i = 0; i < paddings.size(); ++i) {
    check_known_size(op, at_least(paddings[i], 0), "a padding must not be negative");
    // Without this, every dynamic axis would be required not to be empty.
    const auto check = paddings[i] == 0 ? check_known_size : check_size;
    check(op, at_most(paddings[i] + border, input[i / 2]), "the input is too small to mirror");
  }
}

void mirror_elements(Operation& op, const View& x, const std::vector<int64_t>& paddings) {
  const auto mode = op.node().options.as<schema::MirrorPadOptions>().mode();
  const int64_t border = mode == schema::MirrorPadMode::REFLECT ? 1 : 0;
  op.elements([&](Index i) {
    for (size_t axis = 0; axis < i.size(); ++axis) {
      const int64_t place = i[axis] - paddings[2 * axis];
      const int64_t size = x.sizes()[axis];
      i[axis] = place < 0 ? border - 1 - place : place;
      if (place >= size) i[axis] = 2 * size - 1 - border - place;
    }
    return x[i];
  });
}

}  // namespace

void Algorithm::visit(Op<SQUEEZE>& op) {
  const Shape& input = op.shape(op.input);
  const auto listed = items(op.options().squeeze_dims());
  const std::vector<int64_t> axes(listed.begin(), listed.end());
  op.result(input ? shapes::squeeze(op, *input, axes) : unranked, op.type(op.input));
  op.same_elements(op.input);
}

void Algorithm::visit(Op<EXPAND_DIMS>& op) {
  const Shape& input = op.shape(op.input);
  if (!input) return op.result(unranked, op.type(op.input));
  const auto axis = known_axis(op, op.axis, same_rank(input, 1));
  std::vector<Dims> candidates;
  for (size_t at = axis.value_or(0); at <= axis.value_or(input->size()); ++at) {
    candidates.push_back(shapes::insert_axis(*input, at, 1));
  }
  op.result(shapes::common_sizes(candidates), op.type(op.input));
  op.same_elements(op.input);
}

void Algorithm::visit(Op<TRANSPOSE>& op) {
  const auto permutation = op.integers(op.permutation);
  Shape input = op.shape(op.input);
  if (!input && permutation && permutation->size() <= max_rank)
    input = unknown_dims(permutation->size());
  if (!input || !permutation || !are_numbers(*permutation)) {
    const bool all_alike =
        input &&
        std::ranges::count(*input, input->empty() ? 0 : input->front()) == std::ssize(*input);
    return op.result(all_alike ? input : same_rank(input), op.type(op.input));
  }
  Index order;
  for (const Dim axis : *permutation) order.push_back(axis.offset());
  op.result(shapes::transpose(*input, order), op.type(op.input));
  const View x = op.view(op.input);
  if (!x) return;
  op.elements([&](const Index& i) {
    Index source(i.size());
    for (size_t axis = 0; axis < i.size(); ++axis)
      source[shapes::axis_of(order[axis], i.size())] = i[axis];
    return x[source];
  });
}

void Algorithm::visit(Op<REVERSE_V2>& op) {
  op.result(op.shape(op.input), op.type(op.input));
  const Shape& input = op.shape(op.input);
  const auto axes = op.numbers(op.axes);
  if (!input) return;
  const shapes::AxisSet reversed = axes ? shapes::axes_of(*axes, input->size()) : shapes::AxisSet{};
  check_known_size(op, at_most(element_count(op.shape(op.axes)), std::ssize(*input)),
                   "it must not list more axes than the input has");
  const View x = op.view(op.input);
  if (!x || !axes) return;
  op.elements([&](Index i) {
    for (size_t axis = 0; axis < i.size(); ++axis) {
      if (reversed[axis]) i[axis] = x.sizes()[axis] - 1 - i[axis];
    }
    return x[i];
  });
}

void Algorithm::visit(Op<TILE>& op) {
  const Shape& input = op.shape(op.input);
  const Shape multiples =
      input ? op.integers(op.multiples, input->size()) : op.integers(op.multiples);
  Shape shape = same_rank(multiples);
  if (input && shape && multiples)
    std::ranges::transform(*input, *multiples, shape->begin(), std::multiplies<>());
  op.result(shape, op.type(op.input));
  const View x = op.view(op.input);
  if (!x) return;
  op.elements([&](Index i) {
    std::ranges::transform(i, x.sizes(), i.begin(), std::modulus<>());
    return x[i];
  });
}

void Algorithm::visit(Op<BROADCAST_TO>& op) {
  Shape target = op.integers(op.target);
  if (target) {
    shapes::stretch(op, op.shape(op.input), *target);
    // A size of the input that is not 1 is the result's too, whatever is known of the target.
    const Dims input = op.shape(op.input).value_or(Dims{});
    std::ranges::transform(
        input | std::views::reverse, *target | std::views::reverse, target->rbegin(),
        [](Dim from, Dim to) { return from.is_number() && from != 1 ? from : to; });
  }
  op.result(target, op.type(op.input));
  if (const View x = op.view(op.input)) op.elements([&](const Index& i) { return x.broadcast(i); });
}

void Algorithm::visit(Op<Pad>& op) {
  const auto rank =
      op.shape(op.input) ? Dim(std::ssize(*op.shape(op.input))) : op.dim(op.paddings, 0);
  if (!rank.is_number() || rank.offset() > static_cast<int64_t>(max_rank))
    return op.result(unranked, op.type(op.input));
  Dims dims = op.dims(op.input, static_cast<size_t>(rank.offset()));
  const Dims paddings = op.integers(op.paddings, 2 * dims.size());
  check_element_count(op, op.fill, 1);
  if (op.code() == OpCode::MIRROR_PAD) {
    check_mirror_paddings(op, dims, paddings);
  } else {
    for (const Dim padding : paddings)
      op.require(at_least(padding, 0), "a padding must not be negative");
  }
  for (size_t axis = 0; axis < dims.size(); ++axis)
    dims[axis] = dims[axis] + paddings[2 * axis] + paddings[2 * axis + 1];
  op.result(dims, op.type(op.input));

  const View x = op.view(op.input);
  const auto amounts = to_numbers(paddings);
  if (!x || !amounts) return;
  if (op.code() == OpCode::MIRROR_PAD) return mirror_elements(op, x, *amounts);
  const Element fill =
      op.has(op.fill) ? op.view(op.fill).first() : values::whole(op.type(op.input), 0);
  op.elements([&](Index i) {
    for (size_t axis = 0; axis < i.size(); ++axis) {
      i[axis] -= (*amounts)[2 * axis];
      if (i[axis] < 0 || i[axis] >= x.sizes()[axis]) return fill;
    }
    return x[i];
  });
}

void Algorithm::visit(Op<DILATE>& op) {
  Shape shape = op.shape(op.input);
  if (shape) {
    const Dims dilations = op.integers(op.dilations, shape->size());
    for (const Dim dilation : dilations)
      op.require(at_least(dilation, 1), "a dilation must be positive");
    std::ranges::transform(*shape, dilations, shape->begin(), shapes::dilated);
  }
  op.result(shape, op.type(op.input));
}

}  // namespace shaper
