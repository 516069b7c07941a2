#include "passes/metadata/operator_indices.h"

#include <algorithm>

#include "passes/metadata/entries.h"

namespace shaper {
namespace {

constexpr std::string_view training_name = "CIRCLE_TRAINING";

}  // namespace

bool has_operator_metadata(const Module& module) {
  return std::ranges::any_of(std::array{origins_name, training_name, dependencies_name},
                             [&](std::string_view name) { return module.find_metadata(name); });
}

void remap_operator_metadata(Module& module, const Moves& moves, const Listener& listener) {
  const auto remap = [&](std::string_view name, const std::function<Remapped(Bytes)>& change) {
    const auto count = std::ranges::count(module.metadata, name, &Metadata::name);
    if (count == 0) return;
    const Remapped contents =
        count == 1 ? change(module.data(module.find_metadata(name)->buffer)) : std::nullopt;
    if (contents) return set_metadata(module, name, module.storage.keep(bytes_of(*contents)));
    drop_metadata(module, name);
    listener.warn(fmt::format(
        "dropped the metadata {}: it is damaged, or cannot follow the rewritten operators",
        quote(name)));
  };
  size_t lost = 0;
  // ONE's tables are about the first subgraph alone.
  const bool has_same_main = moves[0].old_graph.index() == 0;
  remap(origins_name,
        [&](Bytes old) { return has_same_main ? remap_origin_table(old, moves[0]) : Remapped{}; });
  remap(training_name, [&](Bytes old) {
    return has_same_main ? remap_training(old, moves[0], lost) : Remapped{};
  });
  remap(dependencies_name, [&](Bytes old) { return remap_control_dependencies(old, moves); });
  if (lost > 0) {
    listener.warn(fmt::format("the metadata {} lost {} to the rewrites", quote(training_name),
                              counted(lost, "trainable operator")));
  }
}

}  // namespace shaper
