// ONE_HOT(indices, depth, on, off)  ->  SELECT_V2(EQUAL(indices, [0, 1, ...]), on, off)
//
// An index out of range equals no place, and so gives only `off`.

#include "passes/lower/forms.h"

namespace shaper::lower {

void one_hot(Patch& patch, Operator op) {
  using enum OpCode;
  constexpr int64_t deepest = int64_t{1} << 20;
  if (!is_for_runtime(patch)) return;
  const Tensor result = op.result();
  const size_t axis = stated_axis(op, result.rank());
  require(result.dims()[axis].is_number(), "its depth is not a constant");
  const int64_t depth = result.dims()[axis].offset();
  require(depth <= deepest, fmt::format("its depth is above {}", deepest));

  // Comparisons broadcast only a few axes.
  constexpr size_t highest_kept_rank = 4;
  const bool keeps_axes = result.rank() <= highest_kept_rank;
  Dims sizes = keeps_axes ? result.dims() : around(result.dims(), axis);
  const size_t along = keeps_axes ? axis : 1;
  sizes[along] = 1;
  const Tensor indices = patch.reshape(op[Role::indices], sizes);
  const Tensor places =
      patch.cast(patch.int32s(Dims{depth} + Dims(sizes.size() - along - 1, 1), sequence(depth)),
                 indices.type());
  const Tensor is_hot = patch.op(EQUAL, {indices, places});
  const auto single = [&](Role role) { return patch.reshape(op[role], Dims(sizes.size(), 1)); };
  patch.replace(op, {patch.op(SELECT_V2, {is_hot, single(Role::on_value), single(Role::off_value)},
                              {}, result)});
}

}  // namespace shaper::lower
