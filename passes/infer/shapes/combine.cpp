#include "passes/infer/shapes/combine.h"

#include <algorithm>

#include "passes/infer/shapes/axes.h"

namespace shaper::shapes {
namespace {

void require_same_rank(const Dims& a, const Dims& b) {
  if (a.size() == b.size()) return;
  fail<Contradiction>("{} and {} must have the same rank", to_string(a), to_string(b));
}

}  // namespace

[[gnu::flatten]] Shape broadcast(Needs& needs, const Shape& a, const Shape& b) {
  if (!a || !b) return unranked;
  Dims result = a->size() >= b->size() ? *a : *b;
  for (size_t back = 1; back <= std::min(a->size(), b->size()); ++back) {
    const Dim x = (*a)[a->size() - back];
    const Dim y = (*b)[b->size() - back];
    if (x == y) continue;
    needs.require(broadcasts(x, y), "the operands must broadcast");
    result[result.size() - back] = shaper::broadcast(x, y);
  }
  return result;
}

void stretch(Needs& needs, const Shape& from, const Dims& to) {
  if (!from) return;
  if (from->size() > to.size())
    fail<Contradiction>("cannot broadcast {} to {}", to_string(from), to_string(to));
  for (size_t back = 1; back <= from->size(); ++back) {
    needs.require(stretches_to((*from)[from->size() - back], to[to.size() - back]),
                  "only a dimension of 1 can be broadcast");
  }
}

Shape unify(Needs& needs, const Shape& a, const Shape& b) {
  if (!a || !b) return a ? a : b;
  require_same_rank(*a, *b);
  Dims result(a->size());
  std::ranges::transform(*a, *b, result.begin(), [&](Dim x, Dim y) {
    return needs.same(x, y, "the shapes must be equal");
  });
  return result;
}

Shape concatenate(Needs& needs, std::span<const Shape> parts, int64_t axis) {
  const auto first = std::ranges::find_if(parts, &Shape::has_value);
  if (first == parts.end()) return unranked;
  Dims result = **first;
  // LiteRT joins scalars into a vector.
  if (result.empty() && axis == 0) {
    for (const Shape& part : parts) require_same_rank(result, part.value_or(Dims{}));
    return Dims{std::ssize(parts)};
  }
  const size_t joined = axis_of(axis, result.size());
  result[joined] = 0;
  for (const Shape& part : parts) {
    const Dims dims = part.value_or(unknown_dims(result.size()));
    require_same_rank(**first, dims);
    for (size_t i = 0; i < dims.size(); ++i) {
      result[i] = i == joined ? result[i] + dims[i]
                              : needs.same(result[i], dims[i], "the other dimensions must match");
    }
  }
  return result;
}

[[gnu::flatten]] Shape fully_connected(Needs& needs, const Shape& input, Dim units, Dim depth,
                                       bool keep_dims) {
  if (!keep_dims) {
    const Dim count = element_count(input);
    needs.require(divides(depth, count),
                  "the input's element count must be a multiple of the weights' depth");
    return Dims{floor_div(count, depth), units};
  }
  if (!input) return unranked;
  Dims result = *input;
  needs.same(std::exchange(result[axis_of(-1, result.size())], units), depth,
             "the last axis must match the weights' depth");
  return result;
}

[[gnu::flatten]] Shape batch_matmul(Needs& needs, const Shape& a, const Shape& b, bool transpose_a,
                                    bool transpose_b) {
  if (!a || !b) return unranked;
  if (a->size() < 2 || b->size() < 2) fail<Contradiction>("both operands must have rank 2 or more");
  const auto matrix = [](const Dims& dims, bool transposed) {
    const Dim rows = dims[dims.size() - 2];
    return transposed ? std::pair(dims.back(), rows) : std::pair(rows, dims.back());
  };
  const auto [rows, depth] = matrix(*a, transpose_a);
  const auto [other_depth, columns] = matrix(*b, transpose_b);
  needs.same(depth, other_depth, "the contracted dimensions must match");
  const Shape batches = broadcast(needs, part(*a, 0, a->size() - 2), part(*b, 0, b->size() - 2));
  return *batches + Dims{rows, columns};
}

}  // namespace shaper::shapes
