#include "passes/infer/shapes/slice.h"

#include <algorithm>

#include "ir/formula/symbol.h"
#include "passes/infer/shapes/reshape.h"

namespace shaper::shapes {
namespace {

/// A negative index counts from the end.
Dim from_front(Dim index, Dim size) {
  const Dim is_negative = is_less(index, 0);
  if (!is_negative.is_number() && !follows_from_input_sizes(index)) return Dim::unknown();
  return index + is_negative * size;
}

/// Python's `begin:end:stride`, where an absent bound is open.
Cut python_slice(Dim size, std::optional<Dim> begin, std::optional<Dim> end, Dim stride) {
  const Range step = range(stride);
  if (step.min < 0 && step.max > 0)
    return {.start = Dim::unknown(), .count = Dim::unknown(), .stride = stride};
  const bool forward = step.min >= 0;
  // A backward slice is a forward one of the reversed axis. Converters write open bounds as
  // the extremes of int32.
  const auto position = [&](std::optional<Dim> index, Dim open) {
    if (!index) return open;
    if (index->is_number() &&
        !Range{.min = 1 - max_size, .max = max_size - 1}.contains(index->offset())) {
      return (index->offset() > 0) == forward ? size : Dim(0);
    }
    return forward ? from_front(*index, size) : size - 1 - from_front(*index, size);
  };
  const Dim first = position(begin, 0);
  const Dim stop = position(end, size);
  // This is min(stop, size) - max(first, 0), spelled so that the bounds can simplify it.
  const Dim span = min(min(stop - first, stop), min(size - first, size));
  return {.start = forward ? max(first, 0) : size - 1 - max(first, 0),
          .count = max(ceil_div(span, forward ? stride : -stride), 0),
          .stride = stride};
}

}  // namespace

Cuts slice(Needs& needs, const Dims& input, const Dims& begin, const Dims& size) {
  Cuts cuts;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (size[axis].is_number())
      needs.require(at_least(size[axis], -1), "a dimension may be -1, but no less");
    const Dim count = unless_negative(size[axis], input[axis] - begin[axis]);
    needs.require(at_most(begin[axis] + count, input[axis]), "the slice must end inside the input");
    cuts.push_back({.start = begin[axis], .count = count});
  }
  return cuts;
}

std::optional<Cuts> strided_slice(Needs& needs, const Dims& input, const Dims& begin,
                                  const Dims& end, const Dims& strides,
                                  const schema::StridedSliceOptions& options) {
  const size_t entries = std::min(begin.size(), max_rank);
  const auto has = [](int32_t mask, size_t entry) {
    return ((static_cast<uint32_t>(mask) >> entry) & 1U) != 0;
  };
  const int32_t new_axes = options.new_axis_mask() & ~options.ellipsis_mask();
  size_t total = input.size();
  for (size_t entry = 0; entry < entries; ++entry) total += has(new_axes, entry) ? 1U : 0U;

  Cuts cuts;
  size_t axis = 0;
  const auto take_whole = [&](size_t count) {
    for (; count > 0 && axis < input.size(); --count) cuts.push_back({.count = input[axis++]});
  };
  for (size_t entry = 0; entry < entries && cuts.size() < total; ++entry) {
    if (has(options.ellipsis_mask(), entry)) {
      // LiteRT's ellipsis takes an axis even where NumPy's would take none.
      take_whole(total > entries ? total - entries + 1 : 1);
    } else if (has(new_axes, entry)) {
      cuts.push_back({.kind = Cut::Kind::new_axis});
    } else if (axis == input.size()) {
      return std::nullopt;
    } else {
      const Dim size = input[axis++];
      needs.require(not_equal(strides[entry], 0), "a stride must not be zero");
      const auto bound = [&](int32_t mask, const Dims& bounds) {
        return has(mask, entry) ? std::nullopt : std::optional(bounds[entry]);
      };
      Cut cut = python_slice(size, bound(options.begin_mask(), begin),
                             bound(options.end_mask(), end), strides[entry]);
      if (options.offset()) cut.count = max(ceil_div(end[entry], strides[entry]), 0);
      if (has(options.shrink_axis_mask(), entry))
        cut = {.kind = Cut::Kind::index, .start = cut.start};
      cuts.push_back(cut);
    }
  }
  take_whole(input.size());
  return cuts;
}

Dims sizes_of(const Cuts& cuts) {
  Dims dims;
  for (const Cut& cut : cuts) {
    if (cut.kind != Cut::Kind::index) dims.push_back(cut.count);
  }
  return dims;
}

}  // namespace shaper::shapes
