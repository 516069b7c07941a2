#include "passes/edit/reshape_target.h"

#include <algorithm>

#include "passes/infer/shapes/reshape.h"
#include "passes/target/rank_limits.h"

namespace shaper {
namespace {

/// Whether a target with a 0 and a -1 gives `result`. LiteRT then divides the sizes that are not 0.
bool stretches_beside_zero(const Shape& input, const Dims& target, const Dims& result) {
  try {
    Needs needs;
    return shapes::reshape(needs, input, target) == result;
  } catch (const Contradiction&) {
    return false;
  }
}

}  // namespace

// Beside sizes that are not 0, only one size keeps the count of elements, whatever its formula.
std::optional<std::vector<int64_t>> constant_target(const Shape& input, const Shape& result) {
  if (!result) return std::nullopt;
  std::vector<int64_t> target = numbers_or_dynamic(result);
  const auto open = std::ranges::count(target, -1);
  if (open > 1) return std::nullopt;
  const bool has_zero = std::ranges::count(target, 0) > 0;
  if (open == 1 && has_zero && !stretches_beside_zero(input, to_dims(target), *result))
    return std::nullopt;
  return target;
}

std::optional<std::vector<int64_t>> portable_target(const Shape& result) {
  if (!result || result->size() > longest_new_shape || std::ranges::count(*result, 0) > 0)
    return std::nullopt;
  return constant_target(unranked, result);
}

Record new_shape_option(Storage& storage, Tensor target) {
  const auto sizes = target.is_plain_constant() ? target.numbers() : std::nullopt;
  if (!sizes || sizes->size() > longest_new_shape) return {};
  std::vector<int32_t> narrow;
  for (const int64_t size : *sizes) narrow.push_back(static_cast<int32_t>(size));
  return storage.record(
      [&](Builder& builder) { return schema::CreateReshapeOptionsDirect(builder, &narrow); });
}

}  // namespace shaper
