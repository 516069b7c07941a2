#include "passes/lower/algorithms/ranking.h"

#include <cmath>
#include <limits>

namespace shaper::lower {
namespace {

/// Each pick takes operators of its own.
constexpr int64_t most_picks = 512;
/// Their places are a constant.
constexpr int64_t most_candidates = int64_t{1} << 20;

}  // namespace

Ranking::Ranking(Patch& patch, Tensor keys, Tensors tie_breakers)
    : patch_(patch),
      keys_(keys),
      tie_breakers_(std::move(tie_breakers)),
      out_(key_of_none(patch)),
      axis_(patch.list({0})) {
  const int64_t candidates = require_number(keys.dims()[0]);
  require(candidates > 0, "it has nothing to choose from");
  require(candidates <= most_candidates,
          fmt::format("it chooses among more than {} elements", most_candidates));
  places_ = patch.int32s({candidates, 1}, sequence(candidates));
}

Ranking::Picks Ranking::take(int64_t count, absl::FunctionRef<void(Tensor place)> rule_out) {
  require(count > 0, "it selects nothing");
  require(count <= most_picks,
          fmt::format("it selects {}, and {} is the most that is unrolled", count, most_picks));
  const bool is_single = keys_.dims()[1] == 1;
  Tensors places;
  Tensors keys;
  for (int64_t pick = 0; pick < count; ++pick) {
    places.push_back(best());
    if (is_single) keys.push_back(patch_.gather(keys_, 0, places.back()));
    rule_out(places.back());
  }
  return {.places = stacked(patch_, places),
          .keys = is_single ? patch_.reshape(stacked(patch_, keys), {count, 1}) : Tensor{}};
}

Tensor Ranking::take(int64_t count) {
  return take(count, [this](Tensor place) { strike(is_at(place)); }).places;
}

Tensor Ranking::best() const {
  using enum OpCode;
  Tensor keys = keys_;
  for (const Tensor finer : tie_breakers_) {
    const Tensor is_level = patch_.op(EQUAL, {keys, patch_.reduce(REDUCE_MAX, keys, {0})});
    keys = where(patch_, is_level, finer, out_);
  }
  return patch_.op(ARG_MAX, {keys, axis_},
                   patch_.make(schema::CreateArgMaxOptions, TensorType::INT32), TensorType::INT32);
}

Tensor Ranking::is_at(Tensor place) const { return patch_.op(OpCode::EQUAL, {places_, place}); }

Tensor key_of_none(Patch& patch) { return patch.scalar(-std::numeric_limits<float>::infinity()); }

// The product moves each normal float to its neighbour towards 0. That keeps their order, and frees
// the lowest float for -inf. The one pair that it merges lies next to the denormals.
Tensor keys_for(Patch& patch, Tensor values) {
  using enum OpCode;
  const Tensor is_number = patch.op(GREATER, {values, key_of_none(patch)});
  const Tensor moved = patch.op(MUL, {values, patch.scalar(std::nextafter(1.0F, 0.0F))});
  return where(patch, is_number, moved, patch.scalar(std::numeric_limits<float>::lowest()));
}

Tensor stacked(Patch& patch, const Tensors& pieces) {
  if (pieces.size() == 1) return patch.reshape(pieces[0], Dims{1} + pieces[0].dims());
  return patch.op(OpCode::PACK, pieces,
                  patch.make(schema::CreatePackOptions, static_cast<int32_t>(pieces.size()), 0),
                  pieces[0]);
}

Tensor count_flags(Patch& patch, Tensor flags) {
  return patch.reduce(OpCode::SUM, patch.cast(flags, TensorType::FLOAT32), {0});
}

Tensor pick_in_rows(Patch& patch, Tensor rows, Tensor places) {
  const int64_t count = require_number(rows.dims()[0]);
  const int64_t length = require_number(rows.dims()[1]);
  if (count > 1)
    places = patch.op(OpCode::ADD, {places, patch.int32s({count, 1}, sequence(count, 0, length))});
  return patch.gather(patch.reshape(rows, {count * length}), 0, places);
}

}  // namespace shaper::lower
