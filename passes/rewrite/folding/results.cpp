#include "passes/rewrite/folding/results.h"

#include <algorithm>

#include "ir/constants.h"
#include "passes/infer/shapes/reshape.h"

namespace shaper::rewrite {
namespace {

/// LiteRT refuses a longer `new_shape`, even beside an operand.
constexpr size_t longest_new_shape = 8;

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

std::optional<size_t> constant_size(Tensor result) {
  const Value& value = result.value();
  if (!is_static(value.fact.shape) || value.is_variable() || value.traits.sparse ||
      value.traits.compressed || value.traits.external)
    return std::nullopt;
  const auto count = element_count(value.fact.shape).number();
  return count ? byte_size(result.type(), static_cast<uint64_t>(*count)) : std::nullopt;
}

void fold_result(Rewriter& rewriter, Tensor result, Bytes data) {
  rewriter.make_constant(result, data);
  if (result.type() != TensorType::INT32 || result.shape()->size() != 1) return;
  // Beside a computed target the option is a leftover, but beside a constant it is a second claim.
  for (const Use use : result.value().uses) {
    Node& reader = rewriter.module()[NodeRef{rewriter.graph_id(), use.node}];
    if (reader.code != OpCode::RESHAPE || use.slot != 1 || !reader.options) continue;
    if (const auto target = result.numbers()) reader.options = reshape_options(rewriter, *target);
  }
}

bool fold_known_result(Rewriter& rewriter, Tensor result) {
  const Value& value = result.value();
  if (!value.fact.contents || !value.is_read()) return false;
  if (result.is_quantized() || !constant_size(result)) return false;
  const auto data = encode(rewriter.module().storage, result.type(), *value.fact.contents);
  if (data) fold_result(rewriter, result, *data);
  return data.has_value();
}

Record reshape_options(Rewriter& rewriter, std::span<const int64_t> target) {
  if (target.size() > longest_new_shape) return {};
  std::vector<int32_t> sizes;
  for (const int64_t size : target) sizes.push_back(static_cast<int32_t>(size));
  return rewriter.make(schema::CreateReshapeOptionsDirect, &sizes);
}

// Beside sizes that are not 0, only one size keeps the count of elements, whatever its formula.
std::optional<std::vector<int64_t>> constant_target(const Shape& input, const Shape& result) {
  if (!result) return std::nullopt;
  Dims target = *result;
  std::ranges::replace_if(target, [](Dim size) { return !size.is_number(); }, -1);
  const auto open = std::ranges::count(target, -1);
  if (open > 1) return std::nullopt;
  const bool has_zero = std::ranges::count(target, 0) > 0;
  if (open == 1 && has_zero && !stretches_beside_zero(input, target, *result)) return std::nullopt;
  return to_numbers(target);
}

}  // namespace shaper::rewrite
