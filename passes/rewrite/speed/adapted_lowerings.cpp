// Lowerings that are faster forms only in some cases, or when they are built in another way.

#include "passes/analysis/signs.h"
#include "passes/lower/convolutions.h"
#include "passes/lower/elementwise_arithmetic.h"
#include "passes/lower/lowering.h"
#include "passes/lower/padding_forms.h"
#include "passes/rewrite/speed/faster_forms.h"

namespace shaper::rewrite {
namespace {

/// It copies `x` in one piece, and lists only the places of the borders.
Tensor between_borders(Patch& patch, Tensor x, size_t axis, const Numbers& before,
                       const Numbers& behind) {
  Tensors pieces{x};
  if (!before.empty()) pieces.insert(pieces.begin(), patch.gather(x, axis, before));
  if (!behind.empty()) pieces.push_back(patch.gather(x, axis, behind));
  return patch.concatenate(pieces, axis);
}

}  // namespace

// The lowering is only for a target that gets the multiplier wrong.
void repeated_channels(Patch& patch, Operator op) { lower::repeat_channels(patch, op); }

// Where a stride does not divide the filter, the phases would be filled up with zeros.
void transpose_conv_in_phases(Patch& patch, Operator op) {
  const auto& options = op.options<schema::TransposeConvOptions>();
  const Dims filter = op[Role::filter].dims();
  if (floor_mod(filter[1], options.stride_h()) == 0 &&
      floor_mod(filter[2], options.stride_w()) == 0)
    lower::transpose_conv(patch, op);
}

// XNNPACK's EXP gives 0 for a NaN, which would hide that the base was negative.
void constant_exponent(Patch& patch, Operator op) {
  if (is_provably_not_negative(op[Role::left])) return lower::constant_exponent(patch, op);
  lower::multiply_power_out(patch, op);
}

void mirror_pad_as_gather(Patch& patch, Operator op) {
  lower::mirror_each_axis(patch, op, between_borders);
}

}  // namespace shaper::rewrite
