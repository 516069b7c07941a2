// Operators that send rows to places, and combine those that meet. Each place fetches its rows
// instead, and a reduction combines them:
//
//   constant places:  REDUCE(GATHER(rows ++ neutral, the rows of each place))
//   computed places:  REDUCE(SELECT_V2(EQUAL(places, [0, 1, ...]), rows, neutral))
//
// A product with a matrix of zeros and ones would be smaller, but spreads a NaN to every place.

#include <limits>

#include "passes/lower/expansions/places.h"

namespace shaper::lower {
namespace {

using enum OpCode;

/// Where each row goes, among `count` places. A row with a negative place goes nowhere.
struct Destinations {
  int64_t count = 0;
  Numbers known{};
  Tensor computed{};  ///< FLOAT32, if they are not known.

  [[nodiscard]] Dim rows() const {
    return computed ? element_count(computed.shape()) : std::ssize(known);
  }
};

std::optional<Numbers> constant_indices(const Patch& patch, Tensor indices) {
  Dims integers;
  if (!indices.is_plain_constant() ||
      !read_integers(patch.module(), indices.value(), most_places, integers))
    return std::nullopt;
  return to_numbers(integers);
}

/// 0, 1, 2 and so on, or from `first`.
Tensor counting_floats(Patch& patch, const Dims& dims, int64_t first = 0) {
  const Numbers numbers = sequence(require_places(product(dims)), first);
  return patch.floats(dims, std::vector<float>(numbers.begin(), numbers.end()));
}

Destinations destinations_of_ids(Patch& patch, Tensor ids, int64_t count) {
  auto known = constant_indices(patch, ids);
  if (!known) return {.count = count, .computed = patch.cast(ids, TensorType::FLOAT32)};
  require(std::ranges::max(*known) < count, "a segment lies outside its result");
  return {.count = count, .known = std::move(*known)};
}

/// `indices` has the coordinates of each row in a grid of these sizes.
Destinations destinations_in_grid(Patch& patch, Tensor indices, const Dims& grid) {
  require(!grid.empty());
  Destinations to{.count = require_number(product(grid))};
  const auto coordinates = constant_indices(patch, indices);
  if (!coordinates) {
    const Dim depth = std::ssize(grid);
    const Tensor rows =
        patch.reshape(indices, {floor_div(element_count(indices.shape()), depth), depth});
    to.computed = patch.op(GATHER_ND, {counting_floats(patch, grid), rows});
    return to;
  }
  for (size_t at = 0; at < coordinates->size(); ++at) {
    const int64_t size = grid[at % grid.size()].offset();
    const int64_t coordinate = (*coordinates)[at];
    require(0 <= coordinate && coordinate < size, "an index lies outside its result");
    if (at % grid.size() == 0) to.known.push_back(0);
    to.known.back() = to.known.back() * size + coordinate;
  }
  return to;
}

Tensor gather_for_each_place(Patch& patch, Tensor rows, const Destinations& to, Tensor neutral) {
  require_places(to.count);
  std::vector<Numbers> members(static_cast<size_t>(to.count));
  for (size_t row = 0; row < to.known.size(); ++row) {
    if (to.known[row] >= 0)
      members[static_cast<size_t>(to.known[row])].push_back(static_cast<int64_t>(row));
  }
  size_t most = 1;
  for (const Numbers& each : members) most = std::max(most, each.size());
  const Dims fetched{to.count, static_cast<int64_t>(most), rows.dims()[1]};
  if (most > 1) require_places(product(fetched));
  Numbers sources;
  for (Numbers& each : members) {
    each.resize(most, std::ssize(to.known));
    sources.insert(sources.end(), each.begin(), each.end());
  }
  const Tensor all = patch.concatenate({rows, patch.broadcast(neutral, {1, rows.dims()[1]})}, 0);
  return patch.reshape(patch.gather(all, 0, sources), fetched);
}

Tensor select_for_each_place(Patch& patch, Tensor rows, const Destinations& to, Tensor neutral) {
  const Dims dims = rows.dims();
  require_places(product(dims) * to.count);
  const Tensor is_member = patch.op(EQUAL, {patch.reshape(to.computed, {1, dims[0], 1}),
                                            counting_floats(patch, {to.count, 1, 1})});
  return patch.op(SELECT_V2, {is_member, patch.reshape(rows, Dims{1} + dims),
                              patch.reshape(neutral, {1, 1, 1})});
}

/// One row for each place.
Tensor scattered(Patch& patch, Tensor data, const Destinations& to, OpCode reduction,
                 Tensor neutral) {
  const Dim count = to.rows();
  const Tensor rows = patch.reshape(data, {count, floor_div(element_count(data.shape()), count)});
  const Tensor fetched = to.computed ? select_for_each_place(patch, rows, to, neutral)
                                     : gather_for_each_place(patch, rows, to, neutral);
  return fetched.dims()[1] == 1 ? fetched : patch.reduce(reduction, fetched, {1});
}

bool can_scatter(const Patch& patch, Operator op) {
  const auto has_static_shape = [](Tensor x) {
    return is_static(x.shape()) && !is_statically_empty(x);
  };
  if (!is_for_runtime(patch) || op.result().is_quantized()) return false;
  require(has_static_shape(op.result()) && std::ranges::all_of(op.operands(), has_static_shape),
          "its shapes are not static");
  return true;
}

OpCode reduction_of_segments(Operator op) {
  if (op.is(UNSORTED_SEGMENT_MAX)) return REDUCE_MAX;
  if (op.is(UNSORTED_SEGMENT_MIN)) return REDUCE_MIN;
  return op.is(UNSORTED_SEGMENT_PROD) ? REDUCE_PROD : SUM;
}

/// What an empty segment gives.
Tensor neutral_of(Patch& patch, OpCode reduction, TensorType type) {
  if (reduction == SUM || reduction == REDUCE_PROD)
    return patch.scalar(reduction == SUM ? 0 : 1, type);
  constexpr float greatest = std::numeric_limits<float>::max();
  if (type == TensorType::FLOAT32)
    return patch.scalar(reduction == REDUCE_MIN ? greatest : -greatest);
  require(type == TensorType::INT32);
  return patch.scalar(reduction == REDUCE_MIN ? max_size : -max_size - 1, type);
}

bool holds_wide_numbers(Tensor x) { return x.is_float() || is_index_type(x.type()); }

}  // namespace

void scatter_nd(Patch& patch, Operator op) {
  if (!can_scatter(patch, op) || !holds_wide_numbers(op.result())) return;
  const Tensor indices = op[Role::indices];
  require(indices.rank() > 0);
  const Dims grid =
      part(op.result().dims(), 0, static_cast<size_t>(indices.dims().back().offset()));
  patch.replace(op, {scattered(patch, op[Role::updates], destinations_in_grid(patch, indices, grid),
                               SUM, patch.scalar(0, op.result().type()))});
}

void segments(Patch& patch, Operator op) {
  if (!can_scatter(patch, op) || !holds_wide_numbers(op.result())) return;
  const OpCode reduction = reduction_of_segments(op);
  const Destinations to = destinations_of_ids(patch, op[Role::ids], op.result().dims()[0].offset());
  patch.replace(op, {scattered(patch, op[Role::input], to, reduction,
                               neutral_of(patch, reduction, op.result().type()))});
}

// Of the updates for one place the last wins, so each place takes the highest of their numbers.
void sparse_to_dense(Patch& patch, Operator op) {
  if (!can_scatter(patch, op)) return;
  const Destinations to = destinations_in_grid(patch, op[Role::indices], op.result().dims());
  const Dim count = to.rows();
  const Tensor last =
      scattered(patch, counting_floats(patch, {count}, 1), to, REDUCE_MAX, patch.scalar(0));
  const Tensor choices = patch.concatenate(
      {patch.reshape(op[Role::fill], {1}), patch.broadcast(op[Role::updates], {count})}, 0);
  patch.replace(op, {patch.gather(choices, 0,
                                  patch.cast(patch.reshape(last, {to.count}), TensorType::INT32))});
}

}  // namespace shaper::lower
