#include "compiler/hints.h"

#include <algorithm>

namespace shaper {
namespace {

constexpr size_t most_notes = 3;

/// The new batch, if nothing else of the inputs was changed.
std::optional<int64_t> changed_batch(const Module& module, const GivenSizes& sizes) {
  std::optional<int64_t> batch;
  for (const auto& [input, given] : sizes.all()) {
    const StoredShape& stored = module[input].stored;
    Dims dims = given.dims();
    if (stored.says(dims)) continue;
    if (dims.empty() || !stored.ranked || stored.is_dynamic(0) || !dims[0].is_number())
      return std::nullopt;
    const int64_t size = std::exchange(dims[0], stored.sizes[0]).offset();
    if (!stored.says(dims) || batch.value_or(size) != size) return std::nullopt;
    batch = size;
  }
  return batch;
}

}  // namespace

std::string spell_given_sizes(const std::vector<GivenSize>& sizes) {
  std::vector<std::string> texts;
  for (const auto& [number, name] : sizes) {
    const std::string symbol = name.empty() ? "?" : name;
    texts.push_back(number ? std::to_string(*number) : symbol);
  }
  return fmt::format("[{}]", fmt::join(texts, ","));
}

std::string resize_hint(const Module& module, const GivenSizes& given) {
  std::vector<std::string> shapes;
  for (const auto& [input, wanted] : given.all()) {
    if (module[input].stored.says(wanted.dims())) continue;
    const std::string_view name = module.directory().port_name(input);
    const bool is_plain = !name.empty() &&
                          name.find_first_of("'*?[], ") == std::string_view::npos &&
                          escaped(name) == name;
    const std::string label =
        is_plain ? std::string(name) : fmt::format("#{}", input.value.index());
    shapes.push_back(label + ":" + spell_given_sizes(wanted.sizes));
  }
  if (shapes.empty()) return {};
  return fmt::format(
      "\n  hint: to change the sizes that are baked into its constants too, use --resize '{}'",
      fmt::join(shapes, ","));
}

std::string hints_for(const NodeFault& fault, const Module& module, const Inference& inference) {
  std::string text;
  size_t notes = 0;
  for (const auto& [condition, node] : inference.learned()) {
    if (node == fault.node || condition.kind != Condition::Kind::equal || ++notes > most_notes)
      continue;
    text += fmt::format("\n  note: {} {}",
                        node.node ? describe(module, node) + " needs" : "it is assumed that",
                        to_string(condition));
  }
  if (!inference.given().resized() || inference.given().has_stale_shapes()) return text;
  if (const auto batch = changed_batch(module, inference.given())) {
    return text + fmt::format("\n  hint: the batch size is baked into this model; try --rebatch {}",
                              *batch);
  }
  return text + resize_hint(module, inference.given()) +
         "\n  hint: to see which sizes the model accepts, give them names or '?', and add --report "
         "-";
}

}  // namespace shaper
