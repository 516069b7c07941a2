#include "passes/lower/quantized/derived.h"

#include "ir/tensor/quantization.h"
#include "passes/edit/editor.h"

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
  auto& known = patch.editor().derived_buffers();
  const Editor::Recipe recipe{constant.buffer().data(), what, digest_of(constant, variant)};
  if (const auto found = known.find(recipe); found != known.end()) return found->second;
  const BufferId made = patch.module().add_buffer(make());
  known.emplace(recipe, made);
  return made;
}

}  // namespace shaper::lower
