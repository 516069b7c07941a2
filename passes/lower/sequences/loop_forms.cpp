// Loops for a runtime that needs static shapes.

#include "passes/edit/editor.h"
#include "passes/edit/inliner.h"
#include "passes/lower/forms.h"
#include "passes/target/tables/common_limits.h"

namespace shaper::lower {
namespace {

using enum OpCode;

constexpr size_t most_unrolled_operators = 4096;

/// The begin and the size of a SLICE along one axis, if it takes all of the others.
std::pair<Dim, Dim> range_along(Operator slice, size_t axis) {
  const Dims dims = slice[Role::input].dims();
  const auto begin = slice[Role::begin].integers();
  const auto size = slice[Role::size].integers();
  require(begin && size && begin->size() == dims.size() && size->size() == dims.size());
  for (size_t other = 0; other < dims.size(); ++other) {
    require(other == axis ||
            ((*begin)[other] == 0 && ((*size)[other] == -1 || (*size)[other] == dims[other])));
  }
  require(!(*begin)[axis].is_unknown() && !(*size)[axis].is_unknown());
  return {(*begin)[axis], (*size)[axis]};
}

/// Whether the target objects to something that would be a constant or static in a single trip.
bool needs_single_trips(const Target& target, Operator op) {
  const auto is_dynamic = [](Tensor each) { return each && !is_static(each.shape()); };
  const auto is_computed_index = [](Tensor each) {
    return each && is_index_type(each.type()) && !each.is_plain_constant();
  };
  const auto is_limit = [](const Obstacle& each) {
    return each.kind == Obstacle::Kind::limit && each.severity != Severity::slow;
  };
  return std::ranges::any_of(target.obstacles(op), is_limit) &&
         (op.is(WHILE) || std::ranges::any_of(op.results(), is_dynamic) ||
          std::ranges::any_of(op.operands(), is_computed_index));
}

/// The copies of a loop that came of unrolling the one around it, itself among them.
size_t count_copies(Operator loop) {
  const Graph& graph = loop.module()[loop.ref().graph];
  const auto original = loop.node().inherits_from;
  if (!original) return 1;
  return static_cast<size_t>(std::ranges::count_if(
      graph.callers(), [&](NodeId node) { return graph[node].inherits_from == original; }));
}

/// The place that a STRIDED_SLICE picks along an axis, counted from the front.
Tensor picked_place(Patch& patch, Operator slice, size_t axis) {
  const Tensor begin = slice[Role::begin];
  const auto known = begin.integers();
  const Dim stated = known ? (*known)[axis] : Dim::unknown();
  const int64_t size = require_number(slice[Role::input].dims()[axis]);
  if (stated.is_number())
    return patch.int32s(Numbers{stated.offset() + (stated.offset() < 0 ? size : 0)});
  const Tensor place = patch.slice(begin, 0, static_cast<int64_t>(axis), 1);
  if (!stated.is_unknown() && range(stated).min >= 0) return place;
  const Tensor counts_back =
      patch.cast(patch.op(LESS, {place, patch.int32s(Numbers{0})}), TensorType::INT32);
  return patch.op(ADD, {place, patch.op(MUL, {counts_back, patch.int32s(Numbers{size})})});
}

}  // namespace

// x[i, :, j]  ->  GATHER(GATHER(x, i), j), where the places are computed, as from a loop's counter.
void computed_index(Patch& patch, Operator op) {
  const auto& options = op.options<schema::StridedSliceOptions>();
  const Tensor begin = op[Role::begin];
  const auto strides = op[Role::strides].numbers();
  Tensor x = op[Role::input];
  if (begin.numbers() || begin.type() != TensorType::INT32 || !strides ||
      strides->size() > x.rank() || options.ellipsis_mask() != 0 || options.new_axis_mask() != 0)
    return;
  for (size_t axis = 0; axis < strides->size(); ++axis) {
    const auto is_in = [&](int32_t mask) {
      return (static_cast<uint32_t>(mask) >> axis & 1U) != 0;
    };
    const bool picks = is_in(options.shrink_axis_mask());
    require((*strides)[axis] == 1 && (picks ? !is_in(options.begin_mask())
                                            : is_in(options.begin_mask() & options.end_mask())));
    if (picks) x = patch.gather(x, axis, picked_place(patch, op, axis));
  }
  patch.replace(op, {x});
}

// The converter writes an item into a list with two slices whose sizes change with each trip.
//
//   CONCATENATION(list[:i], item, list[i + n:])  ->  DYNAMIC_UPDATE_SLICE(list, item, i)
void list_update(Patch& patch, Operator op) {
  if (!op.result().has_one_reader()) return;
  const Operator join = patch.reader(op.result().value().uses[0]);
  if (!join.is(CONCATENATION) || join.node().operands.size() != 3) return;
  const Operator before = join.operand(0).producer(SLICE);
  const Operator after = join.operand(2).producer(SLICE);
  const Tensor list = op[Role::input];
  const Tensor item = join.operand(1);
  if (before[Role::input] != list || after[Role::input] != list || item.rank() != list.rank() ||
      join.activation() != Activation::NONE || !same_encoding(item, list) ||
      !same_encoding(join.result(), list))
    return;
  const size_t axis = stated_axis(join, list.rank());
  const int64_t count = require_number(item.dims()[axis]);
  const auto [first, place] = range_along(before, axis);
  const auto [next, rest] = range_along(after, axis);
  // A size of -1 would take the whole list.
  if (first != 0 || range(place).min < 0 || next != place + count ||
      (rest != -1 && next + rest != list.dims()[axis]))
    return;
  patch.move_to(join);
  Numbers back(list.rank(), 0);
  back[axis] = count;
  const Tensor start =
      patch.op(SUB, {patch.cast(after[Role::begin], TensorType::INT32), patch.int32s(back)});
  patch.replace(join.result(), patch.op(DYNAMIC_UPDATE_SLICE, {list, item, start}, {}, list));
}

// body(a, b) { return f(a, b), a }  ->  body(a, b) { return f(a, b), RESHAPE(a) }
void carried_copy(Patch& patch, Operator op) {
  if (!is_for(patch, limits::no_overtaken_outputs())) return;
  const GraphId id = op.node().callees().back();
  const Graph& body = patch.module()[id];
  const NodeId last = body.schedule().empty() ? NodeId{} : body.schedule().back();
  Patch inner(patch.editor(), {patch.module(), {id, last}}, Purpose::required);
  for (const size_t index : limits::overtaken_outputs(op))
    inner.set_output(index, inner.alias(inner.tensor(body.outputs()[index])));
  patch.editor().apply(inner);
  patch.change(op, op.operands(), op.node().options);
}

void unrolled_loop(Patch& patch, Operator op) {
  if (any_within(op, [&](Operator each) { return needs_single_trips(patch.target(), each); }))
    unroll_loop(patch, op, most_unrolled_operators / count_copies(op));
}

}  // namespace shaper::lower
