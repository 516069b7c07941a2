// Rotary position embedding. With a and b the halves of the last axis of x, which has rank 4,
//
//   ROPE(x, sin, cos) = x * cos + concatenate(-b, a) * sin
//
// The kernel indexes the tables by that axis alone, so they cannot vary with the position.

#include <algorithm>

#include "passes/infer/shapes/slice.h"
#include "passes/rewrite/pattern.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using namespace patterns;
using enum OpCode;

constexpr Slot sines{1};
constexpr Slot cosines{2};
constexpr Slot first_half{3};
constexpr Slot second_half{4};

constexpr size_t rope_rank = 4;

bool joins_two_on_last_axis(Tensor joined) {
  const Operator op = joined.producer();
  const int32_t axis = op.options<schema::ConcatenationOptions>().axis();
  return op.node().operands.size() == 2 && (axis == -1 || axis == rope_rank - 1);
}

/// Where a STRIDED_SLICE begins on the last axis, if it keeps all axes and skips no element.
Dim strided_start(Operator op) {
  const auto begin = op[Role::begin].integers();
  const auto end = op[Role::end].integers();
  const auto strides = op[Role::strides].integers();
  if (!begin || !end || !strides) return Dim::unknown();
  Needs needs;
  const auto cuts = shapes::strided_slice(needs, *op[Role::input].shape(), *begin, *end, *strides,
                                          op.options<schema::StridedSliceOptions>());
  const auto is_contiguous = [](const shapes::Cut& cut) {
    return cut.kind == shapes::Cut::Kind::range && cut.stride == 1;
  };
  return cuts && std::ranges::all_of(*cuts, is_contiguous) ? cuts->back().start : Dim::unknown();
}

/// Whether `piece` is half number `index` of the last axis of `whole`, with all of the other axes.
bool is_half(Tensor piece, Tensor whole, size_t index) {
  Dims dims = *whole.shape();
  const Dim half = floor_div(dims.back(), 2);
  if (half * 2 != std::exchange(dims.back(), half) || piece.shape() != dims) return false;
  const Operator op = piece.producer();
  if (op[Role::input] != whole) return false;
  if (op.is(SPLIT) || op.is(SPLIT_V))
    return op.node().results.size() == 2 && op.result(index) == piece;
  const Dim start = index == 0 ? 0 : half;
  if (op.is(STRIDED_SLICE)) return strided_start(op) == start;
  const auto begin = op.is(SLICE) ? op[Role::begin].integers() : std::nullopt;
  return begin == Dims{0, 0, 0, start};
}

bool is_one_row(Tensor table, Dim length) {
  const Shape dims = table.shape();
  return dims && !dims->empty() && dims->size() <= rope_rank && dims->back() == length &&
         std::all_of(dims->begin(), dims->end() - 1, [](Dim size) { return size == 1; });
}

Tensor with_full_rank(Rewriter& rewriter, Tensor table) {
  const Dims dims = *table.shape();
  if (dims.size() == rope_rank) return table;
  if (table.is_plain_constant())
    return rewriter.constant(table.type(), {1, 1, 1, dims.back()}, table.data());
  return rewriter.reshape(table, std::to_array<int64_t>({1, 1, 1, -1}));
}

}  // namespace

// The definition above  ->  ROPE(x, sin, cos).
bool fuse_rope(Rewriter& rewriter, Operator op) {
  static const Pattern rotated =
      where(patterns::op(CONCATENATION, {-second_half, first_half}), joins_two_on_last_axis);
  static const Pattern pattern = x * cosines + rotated * sines;
  if (!rewriter.can_make(ROPE)) return false;
  const auto match = find(pattern, op, [&](const Match& found) {
    const Shape dims = found[x].shape();
    return same_shape(found[x], op.result()) && dims->size() == rope_rank &&
           is_one_row(found[sines], dims->back()) && is_one_row(found[cosines], dims->back()) &&
           is_half(found[first_half], found[x], 0) && is_half(found[second_half], found[x], 1);
  });
  if (!match || op.activation() != Activation::NONE) return false;
  const Match& found = *match;
  rewriter.become(
      op, ROPE,
      {found[x], with_full_rank(rewriter, found[sines]), with_full_rank(rewriter, found[cosines])},
      rewriter.make(schema::CreateRoPEOptions, schema::RoPEMode::GPT_NEOX));
  return true;
}

}  // namespace shaper::rewrite
