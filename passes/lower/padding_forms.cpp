// Other ways to pad.

#include "passes/lower/padding_forms.h"

#include "ir/tensor/quantization.h"
#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

using enum OpCode;

constexpr int64_t most_mirrored_slices = 32;

Numbers padding_amounts(Operator op) {
  const auto amounts = op[Role::paddings].numbers();
  require(amounts && amounts->size() == 2 * op[Role::input].rank() &&
          std::ranges::all_of(*amounts, [](int64_t each) { return each >= 0; }));
  return *amounts;
}

/// The element that stands for 0 in `x`.
Tensor zero_like(Patch& patch, Tensor x) {
  const Numbers zero_points = Quantization(x.value()).zero_points();
  return patch.scalar(zero_points.empty() ? 0 : zero_points[0], x);
}

Tensor gathered_with_borders(Patch& patch, Tensor x, size_t axis, const Numbers& before,
                             const Numbers& behind) {
  Numbers places = before;
  std::ranges::copy(sequence(x.dims()[axis].offset()), std::back_inserter(places));
  std::ranges::copy(behind, std::back_inserter(places));
  return patch.gather(x, axis, places);
}

/// `skipped` is 1 where the edge itself is not repeated.
Tensor mirrored(Patch& patch, Tensor x, size_t axis, int64_t before, int64_t after, int64_t skipped,
                AddBorders* add_borders) {
  const Dim size = x.dims()[axis];
  if (const auto count = size.number()) {
    require(std::max(before, after) + skipped <= *count);
    return add_borders(patch, x, axis, sequence(before, before - 1 + skipped, -1),
                       sequence(after, *count - 1 - skipped, -1));
  }
  require(before + after <= most_mirrored_slices);
  Tensors pieces;
  for (int64_t i = before - 1; i >= 0; --i) pieces.push_back(patch.slice(x, axis, i + skipped, 1));
  pieces.push_back(x);
  for (int64_t i = 0; i < after; ++i)
    pieces.push_back(patch.slice(x, axis, size - 1 - skipped - i, 1));
  return patch.concatenate(pieces, axis);
}

}  // namespace

void mirror_each_axis(Patch& patch, Operator op, AddBorders* add_borders) {
  const Numbers amounts = padding_amounts(op);
  const bool reflects =
      op.options<schema::MirrorPadOptions>().mode() == schema::MirrorPadMode::REFLECT;
  Tensor x = op[Role::input];
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (amounts[2 * axis] + amounts[2 * axis + 1] > 0)
      x = mirrored(patch, x, axis, amounts[2 * axis], amounts[2 * axis + 1], reflects ? 1 : 0,
                   add_borders);
  }
  patch.replace(op, {x});
}

void mirror_pad_as_gather(Patch& patch, Operator op) {
  mirror_each_axis(patch, op, gathered_with_borders);
}

void zero_pad(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  const Tensor fill = op[Role::fill];
  if (fill && !(fill.is_plain_constant() && same_encoding(fill, x) &&
                std::ranges::equal(fill.data(), zero_like(patch, x).data())))
    return;
  patch.replace(op, {patch.op(PAD, {x, op[Role::paddings]}, {}, x)});
}

void pad_as_concatenation(Patch& patch, Operator op) {
  // A rank is better lowered than paid for with stored borders.
  if (is_for_rank(patch)) return;
  const Numbers amounts = padding_amounts(op);
  Tensor x = op[Role::input];
  const Tensor fill = op[Role::fill] ? op[Role::fill] : zero_like(patch, x);
  if (!same_encoding(fill, x)) return;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const auto border = [&](int64_t amount) {
      Dims dims = x.dims();
      dims[axis] = amount;
      return amount == 0 ? Tensor{} : patch.broadcast(patch.reshape(fill, {}), dims);
    };
    Tensors pieces{border(amounts[2 * axis]), x, border(amounts[2 * axis + 1])};
    std::erase_if(pieces, [](Tensor piece) { return !piece; });
    x = patch.concatenate(pieces, axis);
  }
  patch.replace(op, {x});
}

}  // namespace shaper::lower
