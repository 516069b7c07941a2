// Rotary position embedding. With a and b the halves of the last axis of x, which has rank 4,
//
//   ROPE(x, sin, cos) = x * cos + concatenate(-b, a) * sin
//
// The kernels of onert and luci index the tables by that axis alone. Where the tables vary with the
// position, all positions become one long row, which has every a before every b.

#include <algorithm>

#include "passes/analysis/movement.h"
#include "passes/edit/reshape_target.h"
#include "passes/rewrite/fusions/pattern.h"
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

/// Where a slice begins on the last axis, if it keeps all axes and skips no element.
Dim last_start(Operator op) {
  const auto cuts = cuts_of(op);
  return cuts && std::ranges::all_of(*cuts, &shapes::Cut::is_contiguous) ? cuts->back().start
                                                                         : Dim::unknown();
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
  return is_slice(op) && last_start(op) == (index == 0 ? 0 : half);
}

bool is_one_row(Tensor table, Dim length) {
  const Shape dims = table.shape();
  return dims && !dims->empty() && dims->size() <= rope_rank && dims->back() == length &&
         std::all_of(dims->begin(), dims->end() - 1, [](Dim size) { return size == 1; });
}

Tensor with_full_rank(Patch& patch, Tensor table) {
  const Dims dims = *table.shape();
  if (dims.size() == rope_rank) return table;
  if (table.is_plain_constant()) return patch.view(table, {1, 1, 1, dims.back()});
  return patch.reshape_by(table, std::to_array<int64_t>({1, 1, 1, -1}));
}

/// How many rows the tables have, if both have the last sizes of `input`, and those are numbers.
std::optional<int64_t> table_rows(const Match& found) {
  const Dims dims = *found[x].shape();
  if (!same_shape(found[sines], found[cosines]) || !is_static(found[sines].shape()))
    return std::nullopt;
  Dims table = *found[sines].shape();
  table.erase(table.begin(), std::ranges::find_if(table, [](Dim size) { return size != 1; }));
  if (table.size() < 2 || table.size() > rope_rank || table != part(dims, rope_rank - table.size()))
    return std::nullopt;
  const int64_t count = product(table).offset();
  if (count == 0 || count > INT32_MAX || !portable_target(dims)) return std::nullopt;
  return count / table.back().offset();
}

/// Sees each run of elements as `[outer, inner, length]`, and swaps the first two.
Tensor swapped(Patch& patch, Tensor tensor, int64_t outer, int64_t inner, int64_t length) {
  const Tensor blocks =
      patch.reshape_by(tensor, std::to_array<int64_t>({-1, outer, inner, length}));
  return patch.op(TRANSPOSE, {blocks, patch.int32s(std::to_array<int64_t>({0, 2, 1, 3}))});
}

Tensor as_long_rows(Patch& patch, Tensor tensor, int64_t rows, int64_t half) {
  const int64_t length = 2 * rows * half;
  if (tensor.is_plain_constant() && element_count(tensor.shape()) == length) {
    const Order order{1, 0, 2};
    const Tensor blocks = patch.view(tensor, {rows, 2, half});
    if (patch.can_transpose(blocks, order))
      return patch.view(patch.transposed(blocks, order), {1, 1, 1, length});
  }
  return patch.reshape_by(swapped(patch, tensor, rows, 2, half),
                          std::to_array<int64_t>({1, 1, -1, length}));
}

}  // namespace

// The definition above  ->  ROPE(x, sin, cos).
void fuse_rope(Patch& patch, Operator op) {
  static const Pattern rotated =
      where(patterns::op(CONCATENATION, {-second_half, first_half}), joins_two_on_last_axis);
  static const Pattern pattern = x * cosines + rotated * sines;
  const auto has_one_row = [](const Match& found) {
    const Dim length = found[x].shape()->back();
    return is_one_row(found[sines], length) && is_one_row(found[cosines], length);
  };
  const auto match = find(pattern, op, [&](const Match& found) {
    return same_shape(found[x], op.result()) && found[x].shape()->size() == rope_rank &&
           (has_one_row(found) || table_rows(found)) && is_half(found[first_half], found[x], 0) &&
           is_half(found[second_half], found[x], 1);
  });
  if (!match || op.activation() != Activation::NONE) return;
  const Match& found = *match;
  const Record options = patch.make(schema::CreateRoPEOptions, schema::RoPEMode::GPT_NEOX);
  if (has_one_row(found)) {
    patch.become(
        op, ROPE,
        {found[x], with_full_rank(patch, found[sines]), with_full_rank(patch, found[cosines])},
        options);
    return;
  }

  const Dims dims = *found[x].shape();
  const int64_t rows = *table_rows(found);
  const int64_t half = dims.back().offset() / 2;
  Tensors operands;
  for (const Slot slot : {x, sines, cosines})
    operands.push_back(as_long_rows(patch, found[slot], rows, half));
  const Tensor turned = patch.op(ROPE, operands, options);
  patch.become_reshape(op, swapped(patch, turned, 2, rows, half), *portable_target(dims));
}

}  // namespace shaper::rewrite
