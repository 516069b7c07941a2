// Reductions over axes, segments and windows.

#include <algorithm>
#include <cmath>

#include "passes/infer/algorithm.h"
#include "passes/infer/rules/common.h"
#include "passes/infer/rules/kernel_checks.h"
#include "passes/infer/shapes/axes.h"
#include "passes/infer/shapes/window.h"
#include "passes/infer/values/evaluate.h"
#include "passes/infer/values/reals.h"

namespace shaper {

using namespace ops;

namespace {

/// Combines elements as a reduction does.
class Accumulator {
 public:
  explicit Accumulator(const Operation& op)
      : step_(step_of(op.code())),
        type_(op.type(0)),
        rounds_(type_ == TensorType::FLOAT32 && (step_ == OpCode::ADD || step_ == OpCode::MUL)),
        is_wide_(rounds_ && op.may_round()),
        wide_total_(step_ == OpCode::MUL ? 1 : 0) {}

  void add(Element x) {
    ++count_;
    if (is_wide_) {
      const double term = values::real_number(x).value_or(NAN);
      wide_total_ = step_ == OpCode::MUL ? wide_total_ * term : wide_total_ + term;
      return;
    }
    total_ = count_ == 1 ? x : values::binary(step_, type_, total_, x);
    // The order of a float sum is the kernel's own affair, and matters from the third term on.
    if (count_ > 2 && rounds_) total_ = {};
  }

  [[nodiscard]] Element mean() const {
    if (!is_wide_ || count_ == 0) return {};
    return values::real(static_cast<float>(wide_total_ / static_cast<double>(count_)));
  }

  [[nodiscard]] Element total() const {
    if (is_wide_) return values::real(static_cast<float>(wide_total_));
    if (count_ > 0) return total_;
    if (step_ == OpCode::ADD || step_ == OpCode::LOGICAL_OR) return values::whole(type_, 0);
    return step_ == OpCode::MUL || step_ == OpCode::LOGICAL_AND ? values::whole(type_, 1)
                                                                : Element{};
  }

 private:
  static OpCode step_of(OpCode reduction) {
    using enum OpCode;
    switch (reduction) {
      case REDUCE_PROD:
      case UNSORTED_SEGMENT_PROD: return MUL;
      case REDUCE_MAX:
      case UNSORTED_SEGMENT_MAX: return MAXIMUM;
      case REDUCE_MIN:
      case UNSORTED_SEGMENT_MIN: return MINIMUM;
      case REDUCE_ANY: return LOGICAL_OR;
      case REDUCE_ALL: return LOGICAL_AND;
      default: return ADD;
    }
  }

  OpCode step_;
  TensorType type_;
  bool rounds_;
  bool is_wide_;  ///< Whether floats are combined as doubles.
  double wide_total_;
  Element total_;
  size_t count_ = 0;
};

/// Whether a kernel accumulates in the tensor's own type.
bool reduces_plainly(TensorType type) {
  return is_index_type(type) || type == TensorType::BOOL || type == TensorType::FLOAT32;
}

void segment_elements(Operation& op) {
  const View x = op.view(0);
  const View ids = x && reduces_plainly(op.type(0)) ? op.view(1) : View{};
  if (!ids || !op.numbers(1)) return;
  op.elements([&](const Index& i) {
    Accumulator segment(op);
    for_each_index(ids.sizes(), [&](const Index& at) {
      if (ids[at].dim == i[0]) segment.add(x[at + part(i, 1)]);
    });
    return segment.total();
  });
}

}  // namespace

void Algorithm::visit(Op<Reduction>& op) {
  const bool keep_dims = op.options().keep_dims();
  op.result(reduced_shape(op, op.axes, keep_dims), op.computed_type(op.input));

  const View x = op.view(op.input);
  const auto axes = x ? op.numbers(op.axes) : std::nullopt;
  const bool is_mean = op.code() == OpCode::MEAN;
  if (!axes || (is_mean && !op.may_round()) || !reduces_plainly(op.type(op.input))) return;
  const size_t rank = x.sizes().size();
  const shapes::AxisSet reduced = rank == 0 ? shapes::AxisSet{} : shapes::axes_of(*axes, rank);
  Index group = x.sizes();
  for (size_t axis = 0; axis < rank; ++axis) group[axis] = reduced[axis] ? group[axis] : 1;
  op.elements([&](const Index& i) {
    Accumulator total(op);
    for_each_index(group, [&](Index source) {
      for (size_t axis = 0, kept = 0; axis < rank; ++axis) {
        if (!reduced[axis] || keep_dims) source[axis] += i[kept++];
      }
      total.add(x[source]);
    });
    return is_mean ? total.mean() : total.total();
  });
}

void Algorithm::visit(Op<ArgExtreme>& op) {
  const Shape& input = op.shape(op.input);
  const auto axis = known_axis(op, op.axis, input == Dims{} ? unranked : input);
  if (input && axis)
    check_known_size(op, at_least((*input)[*axis], 1), "the axis must not be empty");
  // ArgMinOptions and ArgMaxOptions are laid out alike.
  op.result(reduced_shape(op, op.axis, false), index_type(op, op.options().output_type()));
  const View x = op.view(op.input);
  if (!x || !axis) return;
  const OpCode beats = op.code() == OpCode::ARG_MAX ? OpCode::GREATER : OpCode::LESS;
  op.elements([&](const Index& i) {
    Index best = part(i, 0, *axis) + Index{0} + part(i, *axis);
    for (Index next = best; next[*axis] < x.sizes()[*axis]; ++next[*axis]) {
      const Dim is_better = values::binary(beats, op.type(op.input), x[next], x[best]).dim;
      if (!is_better.is_number()) return Element{};
      if (is_better == 1) best = next;
    }
    return Element{.dim = best[*axis]};
  });
}

void Algorithm::visit(Op<SEGMENT_SUM>& op) {
  Shape shape = op.shape(op.input);
  op.same(op.dim(op.input, 0), op.dims<1>(op.ids)[0], "each row must have a segment id");
  // The ids are sorted, so the last is the largest.
  const auto ids = op.integers(op.ids);
  if (shape) shape->front() = !ids ? Dim::unknown() : (ids->empty() ? Dim(-1) : ids->back()) + 1;
  op.result(shape, op.type(op.input));
  segment_elements(op);
}

void Algorithm::visit(Op<Segments>& op) {
  const Shape& input = op.shape(op.input);
  const Shape& ids = op.shape(op.ids);
  if (!input || !ids) return op.result(unranked, op.type(op.input));
  op.require(at_most(std::ssize(*ids), std::ssize(*input)),
             "the ids must not have more axes than the input");
  for (size_t axis = 0; axis < ids->size(); ++axis)
    op.same((*ids)[axis], (*input)[axis], "the ids must have the input's leading sizes");
  const Dim segments = op.integer(op.segments);
  if (const auto known = op.numbers(op.ids); known && !known->empty()) {
    check_known_size(op, at_most(std::ranges::max(*known), segments - 1),
                     "an id must name one of the segments");
  }
  op.result(Dims{segments} + part(*input, ids->size()), op.type(op.input));
  segment_elements(op);
}

void Algorithm::visit(Op<REDUCE_WINDOW>& op) {
  Shape shape = op.shape(op.input);
  if (!shape) return op.result(unranked, op.type(op.input));
  const Dims window = op.integers(op.window, shape->size());
  const Dims strides = op.integers(op.strides, shape->size());
  const Dims dilations = op.integers(op.dilations, shape->size());
  for (size_t axis = 0; axis < shape->size(); ++axis) {
    const shapes::Window slide{
        .padding = shapes::ExplicitPadding{}, .stride = strides[axis], .dilation = dilations[axis]};
    (*shape)[axis] = slide.positions(op, (*shape)[axis], window[axis]);
  }
  op.result(shape, op.type(op.input));
}

}  // namespace shaper
