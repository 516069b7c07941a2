#include "passes/lower/algorithms/boxes.h"

namespace shaper::lower {

Boxes::Boxes(Patch& patch, Tensor low, Tensor high)
    : patch_(patch),
      low_(patch.reshape(low, low.dims() + Dims{1})),
      high_(patch.reshape(high, low_.dims())) {
  // A box without an area intersects nothing, so any other number keeps 0 / 0 away.
  const Tensor areas = area_between(low_, high_);
  areas_ = where(patch, patch.op(OpCode::GREATER, {areas, patch.scalar(0.0F)}), areas,
                 patch.scalar(1.0F));
}

Tensor Boxes::overlaps(Tensor place) const {
  using enum OpCode;
  const Tensor from = patch_.op(MAXIMUM, {low_, patch_.gather(low_, 1, place)});
  const Tensor to = patch_.op(MINIMUM, {high_, patch_.gather(high_, 1, place)});
  const Tensor shared = area_between(from, to);
  const Tensor both = patch_.op(ADD, {areas_, patch_.gather(areas_, 0, place)});
  return patch_.op(DIV, {shared, patch_.op(SUB, {both, shared})});
}

Tensor Boxes::area_between(Tensor low, Tensor high) const {
  using enum OpCode;
  const Tensor sides =
      patch_.op(SUB, {high, low}, patch_.make(schema::CreateSubOptions, Activation::RELU, true));
  return patch_.op(
      MUL, patch_.op(UNPACK, {sides}, patch_.make(schema::CreateUnpackOptions, 2, 0), sides, 2));
}

std::pair<Tensor, Tensor> column_pairs(Patch& patch, Tensor rows) {
  const Tensor columns = swap_last_axes(patch, rows);
  return {patch.slice(columns, 0, 0, 2), patch.slice(columns, 0, 2, 2)};
}

}  // namespace shaper::lower
