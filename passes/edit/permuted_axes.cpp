#include "passes/edit/permuted_axes.h"

#include "passes/edit/patch.h"
#include "passes/infer/shapes/axes.h"

namespace shaper {
namespace {

int64_t place_of_axis(int64_t axis, std::span<const size_t> permutation) {
  return std::ranges::find(permutation, shapes::axis_of(axis, permutation.size())) -
         permutation.begin();
}

Tensor with_permuted_numbers(Patch& patch, Tensor list, std::span<const size_t> permutation) {
  std::vector<int64_t> axes = *list.numbers();
  for (int64_t& axis : axes) axis = place_of_axis(axis, permutation);
  std::ranges::sort(axes);
  return patch.integers(*list.shape(), to_dims(axes), list.type());
}

int64_t permuted_mask(int64_t mask, std::span<const size_t> permutation) {
  int64_t result = 0;
  for (size_t axis = 0; axis < permutation.size(); ++axis)
    result |= ((mask >> permutation[axis]) & 1) << axis;
  return result;
}

}  // namespace

Tensor permuted_list(Patch& patch, Tensor list, std::span<const size_t> permutation) {
  const auto known = list.numbers();
  if (!known) {
    const std::vector<int64_t> indices(permutation.begin(), permutation.end());
    return patch.op(OpCode::GATHER, {list, patch.int32s(indices)});
  }
  const size_t width = known->size() / permutation.size();
  Dims entries;
  for (const size_t axis : permutation) {
    for (size_t column = 0; column < width; ++column)
      entries.push_back((*known)[axis * width + column]);
  }
  return patch.integers(*list.shape(), entries, list.type());
}

void hold_permuted_axes(Patch& patch, Operator op, const axes::AxisMap& map,
                        std::span<const size_t> permutation, Tensors& operands, Record& options) {
  using Kind = axes::Holder::Kind;
  for (const axes::Holder& holder : map.holders) {
    if (!holder.option.empty()) {
      options = patch.with_option(op, holder.option,
                                  place_of_axis(options.scalar(holder.option), permutation));
    } else if (holder.kind == Kind::axis_numbers) {
      operands[holder.slot] = with_permuted_numbers(patch, operands[holder.slot], permutation);
    } else if (holder.kind != Kind::piece_sizes) {
      operands[holder.slot] = permuted_list(patch, operands[holder.slot], permutation);
    }
  }
  if (!op.is(OpCode::STRIDED_SLICE)) return;
  options =
      patch.module().storage.edited(*info(op.code()).options, options, [&](TableWriter& writer) {
        for (const Field& field : writer.type().fields) {
          if (field.name.ends_with("_mask"))
            writer.scalar(field.slot, permuted_mask(options.scalar(field), permutation));
        }
      });
}

}  // namespace shaper
