#pragma once

// What several lowerings share.

#include "passes/lower/lowering.h"

namespace shaper::lower {

/// The target whose obstacle the patch is to remove: a delegate, or the runtime under it.
Target objector(const Patch& patch);
/// Whether that has no kernel for the operator and its type, as opposed to a limit on it.
bool lacks_kernel(const Patch& patch);
bool is_for(const Patch& patch, const Limit& limit);
inline bool is_misread_by_delegate(const Patch& patch) {
  return patch.obstacle().severity == Severity::wrong && objector(patch).is_delegate();
}
/// Too high a rank is for the lowerings of ranks.
inline bool is_for_rank(const Patch& patch) {
  return patch.obstacle().kind == Obstacle::Kind::rank;
}
/// Whether the operator does not run as it is, for another reason than its rank. What a delegate
/// leaves does run.
inline bool is_for_runtime(const Patch& patch) {
  return !objector(patch).is_delegate() && !is_for_rank(patch);
}

/// Omitted ones apart.
bool has_ranked_operands(Operator op);
/// The option `axis`, counted from the front.
size_t stated_axis(Operator op, size_t rank);

/// The input of a FULLY_CONNECTED as the matrix that it multiplies: its sizes, and itself.
Dims rows_read_by(Operator layer);
inline Tensor input_rows(Patch& patch, Operator layer) {
  return patch.reshape(layer[Role::input], rows_read_by(layer));
}
/// With the last two axes swapped.
Tensor transposed_matrices(Patch& patch, Tensor matrices);
/// Likewise, by a RESHAPE where one of the two has a single place.
Tensor swap_last_axes(Patch& patch, Tensor x);
/// `yes` where the condition holds, and `no` elsewhere. All three broadcast.
inline Tensor where(Patch& patch, Tensor condition, Tensor yes, Tensor no) {
  return patch.op(OpCode::SELECT_V2, {condition, yes, no});
}
/// With two amounts for each axis, and zeros unless there is a `fill`. `x` itself if all are 0.
Tensor padded(Patch& patch, Tensor x, const Numbers& amounts, Tensor fill = {});
/// A polynomial in `x` without a constant term. The coefficients start with the highest.
Tensor polynomial(Patch& patch, Tensor x, std::span<const float> coefficients);

/// `[before, size, after]` for one axis.
Dims around(const Dims& dims, size_t axis);
/// `count` numbers from `start`, `stride` apart.
Numbers sequence(int64_t count, int64_t start = 0, int64_t stride = 1);

}  // namespace shaper::lower
