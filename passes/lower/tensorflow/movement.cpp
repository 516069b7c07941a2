// TensorFlow operators that move or blank elements, and have no builtin.

#include "passes/infer/shapes/axes.h"
#include "passes/lower/lowering.h"
#include "passes/lower/tensorflow/tensorflow.h"

namespace shaper::lower {
namespace {

// Along each axis, the tail goes before the head.
Tensor rolled(Patch& patch, Operator op) {
  const auto shifts = op.operand(1).numbers();
  const auto axes = op.operand(2).numbers();
  Tensor x = op.operand(0);
  require(x.shape() && shifts && axes && shifts->size() == axes->size(),
          "its shifts are not constant");
  for (size_t i = 0; i < axes->size(); ++i) {
    const auto rank = static_cast<int64_t>(x.rank());
    require(-rank <= (*axes)[i] && (*axes)[i] < rank, "its axis is out of range");
    const size_t axis = shapes::axis_of((*axes)[i], x.rank());
    const int64_t size = require_number(x.dims()[axis]);
    const int64_t tail = size == 0 ? 0 : ((*shifts)[i] % size + size) % size;
    if (tail == 0) continue;
    x = patch.concatenate(
        {patch.slice(x, axis, size - tail, tail), patch.slice(x, axis, 0, size - tail)}, axis);
  }
  return x;
}

// A negative number of diagonals stands for all.
Tensor band_part(Patch& patch, Operator op) {
  const Tensor x = op.operand(0);
  const auto below = op.operand(1).numbers();
  const auto above = op.operand(2).numbers();
  require(x.rank() >= 2 && !x.is_quantized() && below && above && below->size() == 1 &&
              above->size() == 1,
          "its band is not constant");
  const int64_t rows = require_number(x.dims()[x.rank() - 2]);
  const int64_t columns = require_number(x.dims().back());
  const double size = static_cast<double>(rows) * static_cast<double>(columns);
  require(patch.budget().spend(size, size), "its matrices are too large for a mask");
  const auto mask = patch.module().storage.allocate(static_cast<size_t>(rows * columns));
  const auto is_within = [](int64_t distance, int64_t most) {
    return most < 0 || distance <= most;
  };
  for (int64_t i = 0; i < rows * columns; ++i) {
    const int64_t right = i % columns - i / columns;
    mask[static_cast<size_t>(i)] =
        is_within(-right, below->front()) && is_within(right, above->front()) ? 1 : 0;
  }
  return patch.op(OpCode::SELECT_V2, {patch.constant(TensorType::BOOL, {rows, columns}, mask), x,
                                      patch.scalar(0, x.type())});
}

}  // namespace

void tensorflow_movement(Patch& patch, Operator op) {
  if (is_tensorflow(op, "Roll", 3)) replace_tensorflow(patch, op, rolled(patch, op));
  if (is_tensorflow(op, "MatrixBandPart", 3)) replace_tensorflow(patch, op, band_part(patch, op));
}

}  // namespace shaper::lower
