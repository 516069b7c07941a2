#include "passes/edit/result_folding.h"

#include "ir/tensor/constants.h"

namespace shaper {

std::optional<size_t> constant_size(Tensor result) {
  const Value& value = result.value();
  if (!is_static(value.fact.shape) || value.is_variable() || value.traits.sparse ||
      value.traits.compressed || value.traits.external)
    return std::nullopt;
  const auto count = element_count(value.fact.shape).number();
  return count ? byte_size(result.type(), static_cast<uint64_t>(*count)) : std::nullopt;
}

bool fold_known_result(Editor& editor, Tensor result) {
  const Value& value = result.value();
  if (!value.fact.contents || !value.is_read()) return false;
  if (result.is_quantized() || !constant_size(result)) return false;
  const auto data = encode(editor.module().storage, result.type(), *value.fact.contents);
  if (data) editor.make_constant(result, *data);
  return data.has_value();
}

}  // namespace shaper
