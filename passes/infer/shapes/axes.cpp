#include "passes/infer/shapes/axes.h"

#include <algorithm>

namespace shaper::shapes {

size_t axis_of(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count)
    fail<Contradiction>("axis {} is out of range for rank {}", axis, rank);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

AxisSet axes_of(std::span<const int64_t> axes, size_t rank) {
  if (rank > max_rank) fail<Contradiction>("rank {} is above the limit of {}", rank, max_rank);
  AxisSet set;
  for (const int64_t axis : axes) set.set(axis_of(axis, rank));
  return set;
}

Dims insert_axis(Dims dims, size_t axis, Dim size) {
  dims.insert(dims.begin() + axis, size);
  return dims;
}

Dims remove_axis(Dims dims, size_t axis) {
  dims.erase(dims.begin() + axis);
  return dims;
}

Dims reduce(const Dims& dims, AxisSet axes, bool keep_dims) {
  Dims result;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (!axes[axis] || keep_dims) result.push_back(axes[axis] ? 1 : dims[axis]);
  }
  return result;
}

[[gnu::flatten]] Dims transpose(const Dims& dims, std::span<const int64_t> permutation) {
  if (permutation.size() != dims.size() ||
      axes_of(permutation, dims.size()).count() != dims.size()) {
    fail<Contradiction>("[{}] is not a permutation of {} axes", fmt::join(permutation, ","),
                        dims.size());
  }
  Dims result = dims;
  std::ranges::transform(permutation, result.begin(),
                         [&](int64_t axis) { return dims[axis_of(axis, dims.size())]; });
  return result;
}

Shape squeeze(Needs& needs, const Dims& dims, std::span<const int64_t> axes) {
  AxisSet squeezed = axes_of(axes, dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (squeezed[axis]) needs.require(equal(dims[axis], 1), "a squeezed axis must have size 1");
    if (!axes.empty()) continue;
    const Answer is_one = decide(equal(dims[axis], 1));
    if (is_one == Answer::unknown) return unranked;
    squeezed[axis] = is_one == Answer::yes;
  }
  return reduce(dims, squeezed, false);
}

Dims common_sizes(std::span<const Dims> candidates) {
  Dims result = candidates.front();
  for (const Dims& other : candidates) {
    std::ranges::transform(result, other, result.begin(),
                           [](Dim a, Dim b) { return a == b ? a : Dim::unknown(); });
  }
  return result;
}

}  // namespace shaper::shapes
