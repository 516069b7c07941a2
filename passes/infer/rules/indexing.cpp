// Operators that read or write at positions that another tensor gives.

#include <map>
#include <set>

#include "passes/infer/algorithm.h"
#include "passes/infer/rules/common.h"
#include "passes/infer/rules/kernel_checks.h"
#include "passes/infer/shapes/axes.h"
#include "passes/infer/values/evaluate.h"

namespace shaper {

using namespace ops;
using enum TensorType;

namespace {

/// What is not known lies outside every View.
int64_t position(Element index) { return index.dim.number().value_or(-1); }

void require_update_fits(Operation& op, size_t input_slot, size_t update_slot) {
  const Shape& input = op.shape(input_slot);
  if (!input) return;
  const Dims update = op.dims(update_slot, input->size());
  for (size_t axis = 0; axis < update.size(); ++axis)
    op.require(at_most(update[axis], (*input)[axis]), "the update must fit the input");
}

/// An index picks a slice of the result, and the updates hold one such slice for each.
void check_scatter_updates(Op<SCATTER_ND>& op, const Shape& result) {
  const Shape& indices = op.shape(op.indices);
  const auto depth = op.dim(op.indices, -1).number();
  if (!indices || !result || !depth) return;
  op.require(at_most(*depth, std::ssize(*result)),
             "an index must not have more axes than the result");
  check_shape(op, op.updates,
              part(*indices, 0, indices->size() - 1) + part(*result, static_cast<size_t>(*depth)));
}

void check_sparse_operands(Op<SPARSE_TO_DENSE>& op) {
  check_element_count(op, op.fill, 1);
  const Shape& indices = op.shape(op.indices);
  if (!indices) return;
  const bool has_rows = indices->size() == 2;
  check_element_count(op, op.output_shape, has_rows ? indices->back() : 1);
  if (op.shape(op.updates) != Dims{})
    check_element_count(op, op.updates, has_rows ? indices->front() : element_count(indices));
}

}  // namespace

void Algorithm::visit(Op<GATHER>& op) {
  const Shape& input = op.shape(op.input);
  const Shape& indices = op.shape(op.indices);
  if (!input || !indices) return op.result(unranked, op.type(op.input));
  const size_t axis = shapes::axis_of(op.options().axis(), input->size());
  const int64_t stated = op.options().batch_dims();
  const auto batch = static_cast<size_t>(stated < 0 ? stated + std::ssize(*indices) : stated);
  if (batch > axis || batch > indices->size())
    fail<Contradiction>("batch_dims {} is out of range", stated);

  check_indices(op, op.indices, op.input, axis);
  Dims outer = part(*input, 0, axis);
  for (size_t i = 0; i < batch; ++i)
    outer[i] = op.same(outer[i], (*indices)[i], "the batch dimensions must match");
  op.result(outer + part(*indices, batch) + part(*input, axis + 1), op.type(op.input));

  const View at = op.view(op.indices);
  const View x = at ? op.view(op.input) : View{};
  if (!x) return;
  const size_t inner = axis + indices->size() - batch;
  op.elements([&](const Index& i) {
    return x[part(i, 0, axis) + Index{position(at[part(i, 0, batch) + part(i, axis, inner)])} +
             part(i, inner)];
  });
}

void Algorithm::visit(Op<GATHER_ND>& op) {
  op.result(unranked, op.type(op.input));
  const Shape& input = op.shape(op.input);
  const Shape& indices = op.shape(op.indices);
  const auto depth = op.dim(op.indices, -1).number();
  if (!input || !indices || !depth) return;
  op.require(at_most(*depth, std::ssize(*input)),
             "an index must not have more axes than the input");
  const size_t outer = indices->size() - 1;
  op.result(part(*indices, 0, outer) + part(*input, static_cast<size_t>(*depth)),
            op.type(op.input));

  const View at = op.view(op.indices);
  const View x = at ? op.view(op.input) : View{};
  if (!x) return;
  op.elements([&](const Index& i) {
    Index source;
    for (int64_t axis = 0; axis < *depth; ++axis)
      source.push_back(position(at[part(i, 0, outer) + Index{axis}]));
    return x[source + part(i, outer)];
  });
}

void Algorithm::visit(Op<SCATTER_ND>& op) {
  const Shape shape = op.integers(op.output_shape);
  check_scatter_updates(op, shape);
  op.result(shape, op.type(op.updates));
  const View at = op.view(op.indices);
  const View updates = op.view(op.updates);
  if (!at || !updates || at.sizes().empty() || !is_index_type(op.type(op.updates)) ||
      !op.numbers(op.indices))
    return;
  const Index outer = part(at.sizes(), 0, at.sizes().size() - 1);
  const auto depth = static_cast<size_t>(at.sizes().back());
  if (depth == 0) return;
  op.elements([&](const Index& i) {
    Element sum{.dim = 0};
    for_each_index(outer, [&](const Index& update) {
      Index target;
      for (size_t axis = 0; axis < depth; ++axis)
        target.push_back(position(at[update + Index{static_cast<int64_t>(axis)}]));
      if (target == part(i, 0, depth))
        sum =
            values::binary(OpCode::ADD, op.type(op.updates), sum, updates[update + part(i, depth)]);
    });
    return sum;
  });
}

void Algorithm::visit(Op<SPARSE_TO_DENSE>& op) {
  check_sparse_operands(op);
  const Shape shape = op.integers(op.output_shape);
  op.result(shape, op.type(op.updates));
  const auto at = op.numbers(op.indices);
  const View updates = op.view(op.updates);
  const View fill = op.view(op.fill);
  if (!shape || shape->empty() || !at || !fill || (!updates && !at->empty()) ||
      at->size() % shape->size() != 0)
    return;
  std::map<Index, Element> given;
  for (size_t row = 0; row < at->size() / shape->size(); ++row) {
    const int64_t* index = &(*at)[row * shape->size()];
    given[Index(index, index + shape->size())] = updates.broadcast({static_cast<int64_t>(row)});
  }
  op.elements([&](const Index& i) { return given.contains(i) ? given[i] : fill.first(); });
}

void Algorithm::visit(Op<REVERSE_SEQUENCE>& op) {
  visit_as<SameShape>(op);
  const Dim steps = op.dim(op.input, op.options().seq_dim());
  check_shape(op, op.lengths, {op.dim(op.input, op.options().batch_dim())});
  const auto lengths = op.numbers(op.lengths);
  if (lengths && !lengths->empty())
    check_size(op, at_most(std::ranges::max(*lengths), steps), "a length must fit the sequence");
}

void Algorithm::visit(Op<MATRIX_SET_DIAG>& op) {
  visit_as<SameShape>(op);
  const Dim length = min(op.dim(op.input, -2), op.dim(op.input, -1));
  if (const Shape& input = op.shape(op.input))
    check_element_count(op, op.diagonal, product(part(*input, 0, input->size() - 2)) * length);
}

void Algorithm::visit(Op<DYNAMIC_UPDATE_SLICE>& op) {
  require_update_fits(op, op.input, op.update);
  if (const Shape& input = op.shape(op.input)) check_shape(op, op.start, {std::ssize(*input)});
  visit_as<SameShape>(op);
  const View x = op.view(op.input);
  const View update = x ? op.view(op.update) : View{};
  const auto start = update ? op.numbers(op.start) : std::nullopt;
  if (!start || start->size() != x.sizes().size()) return;
  op.elements([&](const Index& i) {
    Index inner = i;
    for (size_t axis = 0; axis < i.size(); ++axis) {
      const int64_t size = update.sizes()[axis];
      inner[axis] -= std::clamp<int64_t>((*start)[axis], 0, x.sizes()[axis] - size);
      if (inner[axis] < 0 || inner[axis] >= size) return x[i];
    }
    return update[inner];
  });
}

void Algorithm::visit(Op<STABLEHLO_DYNAMIC_UPDATE_SLICE>& op) {
  require_update_fits(op, op.input, op.update);
  visit_as<SameShape>(op);
}

void Algorithm::visit(Op<ONE_HOT>& op) {
  check_element_count(op, op.on_value, 1);
  check_element_count(op, op.off_value, 1);
  const Shape& indices = op.shape(op.indices);
  if (!indices) return op.result(unranked, op.type(op.on_value));
  const size_t axis = shapes::axis_of(op.options().axis(), indices->size() + 1);
  op.result(shapes::insert_axis(*indices, axis, op.integer(op.depth)), op.type(op.on_value));
  const View at = op.view(op.indices);
  if (!at) return;
  const Element on = op.view(op.on_value).first();
  const Element off = op.view(op.off_value).first();
  op.elements([&](const Index& i) {
    const Element index = at[part(i, 0, axis) + part(i, axis + 1)];
    return values::select(
        values::binary(OpCode::EQUAL, op.type(op.indices), index, {.dim = i[axis]}), on, off);
  });
}

void Algorithm::visit(Op<TOPK_V2>& op) {
  Shape shape = op.shape(op.input);
  const Dim k = op.integer(op.k);
  op.require(at_most(k, op.dim(op.input, -1)), "k must not exceed the last axis");
  if (shape) shape->back() = k;
  op.result(0, shape, op.type(op.input));
  op.result(1, shape, op.stored_type(INT32, 1));
}

void Algorithm::visit(Op<WHERE>& op) {
  const Shape& input = op.shape(op.input);
  const Dim rank = input ? std::ssize(*input) : Dim::unknown();
  const View x = op.view(op.input);
  std::vector<Index> found;
  bool is_known = static_cast<bool>(x);
  for_each_index(x.sizes(), [&](const Index& i) {
    const Dim is_set = values::cast(op.type(op.input), BOOL, x[i]).dim;
    is_known &= is_set.is_number();
    if (is_set == 1) found.push_back(i);
  });
  op.result({{is_known ? std::ssize(found) : Dim::unknown(), rank}}, op.stored_type(INT64));
  op.at_most_sizes({element_count(input)});
  if (is_known)
    op.elements([&](const Index& i) {
      return Element{.dim = found[static_cast<size_t>(i[0])][static_cast<size_t>(i[1])]};
    });
}

void Algorithm::visit(Op<UNIQUE>& op) {
  const Dims count = op.dims(op.input, 1);
  auto known = is_index_type(op.type(op.input)) ? op.numbers(op.input) : std::nullopt;
  const Dim distinct = known ? std::ssize(std::set(known->begin(), known->end())) : Dim::unknown();
  op.result(0, Dims{count[0] == 1 ? 1 : distinct}, op.type(op.input));
  op.at_most_sizes(count);
  op.result(1, count, op.stored_type(op.options().idx_out_type(), 1));
}

void Algorithm::visit(Op<Suppression>& op) {
  op.same(op.dims<2>(op.boxes)[0], op.dims<1>(op.scores)[0], "each box must have a score");
  check_shape(op, op.boxes, {Dim::unknown(), 4});
  for (size_t slot = op.max_count + 1U; slot < op.operand_count(); ++slot)
    check_element_count(op, slot, 1);
  const Dims selected{op.integer(op.max_count)};
  op.result(0, selected, INT32);
  if (op.code() == OpCode::NON_MAX_SUPPRESSION_V5) op.result(1, selected, FLOAT32);
  op.result(op.result_count() - 1, Dims{}, INT32);
}

}  // namespace shaper
