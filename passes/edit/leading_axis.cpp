#include "passes/edit/leading_axis.h"

namespace shaper {
namespace {

using Held = axes::Holder::Kind;

/// An axis that counts from the back keeps its number.
int64_t behind_new_axis(int64_t axis) { return axis < 0 ? axis : axis + 1; }

Tensor with_shifted_axes(Patch& patch, Tensor list) {
  std::vector<int64_t> axes = *list.numbers();
  std::ranges::transform(axes, axes.begin(), behind_new_axis);
  return patch.integers(*list.shape(), to_dims(axes), list.type());
}

Tensor with_leading_entry(Patch& patch, Held kind, Tensor list) {
  switch (kind) {
    case Held::sizes:
    case Held::multiples:
    case Held::ends:
    case Held::strides: return patch.prefixed(list, {1});
    case Held::begins: return patch.prefixed(list, {0});
    case Held::paddings: return patch.prefixed(list, {0, 0});
    case Held::permutation: return patch.prefixed(with_shifted_axes(patch, list), {0});
    case Held::axis_numbers: return with_shifted_axes(patch, list);
    default: return list;
  }
}

}  // namespace

void hold_leading_axis(Patch& patch, Operator op, const axes::AxisMap& map, Tensors& operands,
                       Record& options) {
  for (const axes::Holder& holder : map.holders) {
    if (holder.option.empty()) {
      operands[holder.slot] = with_leading_entry(patch, holder.kind, operands[holder.slot]);
    } else {
      options =
          patch.with_option(op, holder.option, behind_new_axis(options.scalar(holder.option)));
    }
  }
  if (!op.is(OpCode::STRIDED_SLICE)) return;
  options =
      patch.module().storage.edited(*info(op.code()).options, options, [&](TableWriter& writer) {
        for (const Field& field : writer.type().fields) {
          if (field.name.ends_with("_mask")) writer.scalar(field.slot, options.scalar(field) * 2);
        }
      });
}

}  // namespace shaper
