// Splits into equal pieces, in the form that the most backends run.

#include <algorithm>
#include <array>

#include "passes/rewrite/table.h"

namespace shaper::rewrite {

// SPLIT_V(x, sizes, axis)  ->  SPLIT(axis, x), where all pieces have the same size.
void substitute_splitv_to_split(Patch& patch, Operator op) {
  using enum TensorType;
  // Older kernels of SPLIT lack INT64, which SPLIT_V has.
  constexpr std::array splittable{FLOAT32, INT32, INT16, INT8, UINT8};
  const ValueIds& pieces = op.node().results;
  const auto is_like_first = [&](ValueId id) { return same_shape(patch.tensor(id), op.result()); };
  if (pieces.empty() || std::ranges::count(splittable, op[Role::input].type()) == 0 ||
      op[Role::axis].type() != INT32 || !std::ranges::all_of(pieces, is_like_first))
    return;
  const Record options =
      patch.make(schema::CreateSplitOptions, static_cast<int32_t>(pieces.size()));
  patch.become(op, OpCode::SPLIT, {op[Role::axis], op[Role::input]}, options);
}

}  // namespace shaper::rewrite
