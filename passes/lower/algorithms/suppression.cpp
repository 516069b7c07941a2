// NON_MAX_SUPPRESSION_V4 and V5: take the best box, and rule out those that overlap it.
//
// As in LiteRT's kernel, a box that was taken goes only because it overlaps itself. One without an
// area is therefore taken again, until there are as many picks as boxes above the threshold.

#include <limits>

#include "passes/lower/algorithms/boxes.h"
#include "passes/lower/algorithms/ranking.h"

namespace shaper::lower {
namespace {

using enum OpCode;

/// Either pair of opposite corners may be given.
Boxes boxes_from_corners(Patch& patch, Tensor corners) {
  const auto [one, other] = column_pairs(patch, corners);
  return {patch, patch.op(MINIMUM, {one, other}), patch.op(MAXIMUM, {one, other})};
}

/// Soft suppression multiplies a score by `exp(rate * overlap^2)`. Null where it is known to be
/// off.
Tensor decay_rate(Patch& patch, Operator op) {
  if (!op[Role::sigma] || op[Role::sigma].single_float() == 0.0F) return {};
  const Tensor sigma = patch.reshape(op[Role::sigma], {1, 1});
  const Tensor divisor = where(patch, patch.op(GREATER, {sigma, patch.scalar(0.0F)}), sigma,
                               patch.scalar(std::numeric_limits<float>::infinity()));
  return patch.op(DIV, {patch.scalar(-0.5F), divisor});
}

struct Selection {
  Ranking::Picks picks;
  Tensor scores;
};

Selection select_boxes(Patch& patch, Operator op, Tensor scores, Tensor is_candidate) {
  const int64_t count = op.result().dims()[0].offset();
  const Boxes boxes = boxes_from_corners(patch, op[Role::boxes]);
  const Tensor limit = patch.reshape(op[Role::iou_threshold], {1, 1});
  const Tensor rate = decay_rate(patch, op);
  Ranking ranking(patch, where(patch, is_candidate, scores, key_of_none(patch)));
  Tensor decayed = where(patch, is_candidate, scores, patch.scalar(0.0F));
  Tensors taken;
  const auto picks = ranking.take(count, [&](Tensor place) {
    const Tensor overlaps = boxes.overlaps(place);
    ranking.strike(patch.op(GREATER_EQUAL, {overlaps, limit}));
    if (!rate) return;
    taken.push_back(patch.gather(decayed, 0, place));
    const Tensor exponent = patch.op(MUL, {patch.op(MUL, {overlaps, rate}), overlaps});
    decayed = patch.op(MUL, {decayed, patch.op(EXP, {exponent})});
    // Decay raises a negative score, which the kernel notices only when the box has its turn.
    ranking.set_keys(patch.op(MINIMUM, {ranking.keys(), decayed}));
  });
  return {picks, rate ? patch.reshape(stacked(patch, taken), {count, 1}) : picks.keys};
}

}  // namespace

void non_max_suppression(Patch& patch, Operator op) {
  if (!is_for_runtime(patch)) return;
  require(op.result().dims()[0].is_number(), "its maximum is not a constant");
  require(is_static(op[Role::boxes].shape()), "its number of boxes is dynamic");
  require(op[Role::boxes].is_float() && op[Role::scores].is_float(), "it needs FLOAT32 operands");
  const Tensor scores = patch.reshape(op[Role::scores], {op[Role::boxes].dims()[0], 1});
  const Tensor threshold = patch.reshape(op[Role::score_threshold], {1, 1});
  const Tensor is_candidate = patch.op(GREATER, {scores, threshold});
  const auto [picks, taken_scores] = select_boxes(patch, op, scores, is_candidate);

  const Dims column = picks.keys.dims();
  const Tensor turns =
      patch.cast(patch.int32s(column, sequence(column[0].offset())), TensorType::FLOAT32);
  const Tensor is_valid =
      patch.op(LOGICAL_AND, {patch.op(GREATER, {picks.keys, threshold}),
                             patch.op(LESS, {turns, count_flags(patch, is_candidate)})});
  Tensors results{patch.op(MUL, {picks.places, patch.cast(is_valid, TensorType::INT32)})};
  if (op.is(NON_MAX_SUPPRESSION_V5))
    results.push_back(where(patch, is_valid, taken_scores, patch.scalar(0.0F)));
  results.push_back(patch.cast(count_flags(patch, is_valid), TensorType::INT32));
  patch.replace(op, results);
}

}  // namespace shaper::lower
