#include "passes/lower/quantized/derived.h"

#include "ir/tensor/quantization.h"
#include "passes/edit/editor.h"
#include "passes/edit/result_folding.h"

namespace shaper::lower {
namespace {

size_t digest_of(Tensor constant, size_t variant) {
  const Quantization quantization(constant.value());
  Numbers numbers = quantization.zero_points();
  for (const Dim size : constant.dims()) numbers.push_back(size.offset());
  numbers.insert(numbers.end(),
                 {static_cast<int64_t>(constant.type()), static_cast<int64_t>(quantization.axis()),
                  static_cast<int64_t>(variant)});
  std::string text(as_text(bytes_of(numbers)));
  text += as_text(bytes_of(quantization.scales()));
  return std::hash<std::string>{}(text);
}

}  // namespace

BufferId derived_once(Patch& patch, Tensor constant, std::string_view what, size_t variant,
                      absl::FunctionRef<Bytes()> make) {
  auto& known = patch.editor().transpositions();
  const Editor::Transposition recipe{
      constant.buffer().data(),
      digest_of(constant, variant) ^ std::hash<std::string_view>{}(what),
      {},
      {}};
  if (const auto found = known.find(recipe); found != known.end()) return found->second;
  const BufferId made = patch.module().add_buffer(make());
  known.emplace(recipe, made);
  return made;
}

Tensor in_reals(Patch& patch, Tensor tensor) {
  if (!tensor.is_quantized()) return tensor;
  if (!tensor.is_plain_constant()) {
    require(Quantization(tensor.value()).is_per_tensor());
    return patch.op(OpCode::DEQUANTIZE, {tensor});
  }
  return patch.constant(TensorType::FLOAT32, tensor.dims(),
                        derived_once(patch, tensor, "reals", 0, [&] {
                          const auto data = dequantized_data(patch, tensor);
                          require(data.has_value());
                          return *data;
                        }));
}

Encoding uniform(Patch& patch, TensorType type, float scale, int64_t zero_point) {
  return {type, Quantization::make(patch.module().storage, {scale}, {zero_point})};
}

}  // namespace shaper::lower
