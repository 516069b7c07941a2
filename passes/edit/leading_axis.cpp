#include "passes/edit/leading_axis.h"

namespace shaper {
namespace {

using Held = axes::Holder::Kind;

/// An axis that counts from the back keeps its number.
int64_t behind_new_axis(int64_t axis) { return axis < 0 ? axis : axis + 1; }

Tensor with_shifted_axes(SizeArithmetic& sizes, Tensor list) {
  std::vector<int64_t> axes = *list.numbers();
  std::ranges::transform(axes, axes.begin(), behind_new_axis);
  return sizes.integers(*list.shape(), to_dims(axes), list.type());
}

Tensor with_leading_entry(SizeArithmetic& sizes, Held kind, Tensor list) {
  switch (kind) {
    case Held::sizes:
    case Held::multiples:
    case Held::ends:
    case Held::strides: return sizes.prefixed(list, {1});
    case Held::begins: return sizes.prefixed(list, {0});
    case Held::paddings: return sizes.prefixed(list, {0, 0});
    case Held::permutation: return sizes.prefixed(with_shifted_axes(sizes, list), {0});
    case Held::axis_numbers: return with_shifted_axes(sizes, list);
    default: return list;
  }
}

}  // namespace

void hold_leading_axis(Editor& editor, SizeArithmetic& sizes, Operator op, const axes::AxisMap& map,
                       std::vector<Tensor>& operands, Record& options) {
  for (const axes::Holder& holder : map.holders) {
    if (holder.option.empty()) {
      operands[holder.slot] = with_leading_entry(sizes, holder.kind, operands[holder.slot]);
    } else {
      options =
          editor.with_option(op, holder.option, behind_new_axis(options.scalar(holder.option)));
    }
  }
  if (!op.is(OpCode::STRIDED_SLICE)) return;
  options =
      editor.module().storage.edited(*info(op.code()).options, options, [&](TableWriter& writer) {
        for (const Field& field : writer.type().fields) {
          if (field.name.ends_with("_mask")) writer.scalar(field.slot, options.scalar(field) * 2);
        }
      });
}

}  // namespace shaper
