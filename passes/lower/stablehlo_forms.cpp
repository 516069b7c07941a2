// Operators from StableHLO, which only recent releases of LiteRT have, in the older built-in ones.

#include "passes/lower/cuts.h"
#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

using enum OpCode;

/// How many elements go before, between and after those of an axis. The edges may be negative.
struct AxisPadding {
  int64_t before = 0;
  int64_t between = 0;
  int64_t after = 0;
};

std::vector<AxisPadding> axis_paddings(Operator op) {
  std::vector<AxisPadding> axes;
  if (op.is(DILATE)) {
    const auto dilations = op[Role::dilations].numbers();
    require(dilations.has_value(), "its dilations are computed");
    for (const int64_t dilation : *dilations) axes.push_back({.between = dilation - 1});
    return axes;
  }
  const auto& options = op.options<schema::StablehloPadOptions>();
  const auto before = items(options.edge_padding_low());
  const auto between = items(options.interior_padding());
  const auto after = items(options.edge_padding_high());
  require(between.size() == before.size() && after.size() == before.size());
  for (size_t axis = 0; axis < before.size(); ++axis)
    axes.push_back({before[axis], between[axis], after[axis]});
  return axes;
}

/// Each place of the axis is followed by `gap` more, the last one too.
Tensor spread(Patch& patch, Tensor x, size_t axis, int64_t gap, Tensor fill) {
  Dims dims = x.dims();
  const Dims sizes = around(dims, axis);
  const Tensor places = patch.reshape(x, {sizes[0] * sizes[1], 1, sizes[2]});
  dims[axis] = dims[axis] * (gap + 1);
  return patch.reshape(padded(patch, places, {0, 0, 0, gap, 0, 0}, fill), dims);
}

}  // namespace

void interior_padding(Patch& patch, Operator op) {
  Tensor x = op[Role::input];
  if (!is_for_runtime(patch) || !same_encoding(x, op[Role::fill]) || !same_encoding(x, op.result()))
    return;
  const std::vector<AxisPadding> axes = axis_paddings(op);
  require(axes.size() == x.rank());
  const Tensor fill = patch.reshape(op[Role::fill], {});
  Numbers amounts;
  shapes::Cuts cuts;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const auto [before, between, after] = axes[axis];
    require(between >= 0);
    if (between > 0) x = spread(patch, x, axis, between, fill);
    amounts.push_back(std::max<int64_t>(before, 0));
    amounts.push_back(std::max<int64_t>(after - between, 0));
    cuts.push_back({.start = std::max<int64_t>(-before, 0), .count = op.result().dims()[axis]});
  }
  x = padded(patch, x, amounts, fill);
  patch.replace(op, {x.dims() == op.result().dims() ? x : sliced(patch, x, cuts)});
}

// Their kernels take no notice of scales, and wrap narrow integers where the built-in ones
// saturate.
void stablehlo_arithmetic(Patch& patch, Operator op) {
  using enum TensorType;
  const Tensor result = op.result();
  if (!is_for_runtime(patch) || result.is_quantized()) return;
  const auto become = [&](OpCode code, std::initializer_list<TensorType> types) {
    if (std::ranges::count(types, result.type()) > 0)
      patch.replace(op, {patch.op(code, op.operands())});
  };
  const auto numbers = {FLOAT32, FLOAT16, INT32, INT64};
  switch (op.code()) {
    case STABLEHLO_ADD: return become(ADD, numbers);
    case STABLEHLO_MULTIPLY: return become(MUL, numbers);
    case STABLEHLO_MAXIMUM: return become(MAXIMUM, numbers);
    case STABLEHLO_MINIMUM: return become(MINIMUM, numbers);
    default: return become(LOGICAL_AND, {BOOL});
  }
}

}  // namespace shaper::lower
