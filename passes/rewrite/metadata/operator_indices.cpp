#include "passes/rewrite/metadata/operator_indices.h"

#include <algorithm>

#include "passes/resize/stale_metadata.h"

namespace shaper::rewrite {

void replace_metadata(Module& module, std::string_view name, Bytes contents) {
  BufferId& buffer = std::ranges::find(module.metadata, name, &Metadata::name)->buffer;
  const bool is_shared = std::ranges::count(module.metadata, buffer, &Metadata::buffer) > 1 ||
                         std::ranges::any_of(module.graphs, [&](const Graph& graph) {
                           return std::ranges::count(graph.values(), buffer, &Value::buffer) > 0;
                         });
  if (is_shared) {
    buffer = module.add_buffer(contents);
  } else {
    module.buffers[buffer.index()] = {.data = contents};
  }
}

void remap_operator_metadata(Module& module, const Moves& moves, const Listener& listener) {
  const auto remap = [&](std::string_view name, const std::function<Remapped(Bytes)>& change) {
    const auto count = std::ranges::count(module.metadata, name, &Metadata::name);
    if (count == 0) return;
    const Remapped contents =
        count == 1 ? change(module.data(module.find_metadata(name)->buffer)) : std::nullopt;
    if (contents) return replace_metadata(module, name, module.storage.keep(bytes_of(*contents)));
    drop_metadata(module, name);
    listener.warn(fmt::format(
        "dropped the metadata {}: it is damaged, or cannot follow the rewritten operators",
        quote(name)));
  };
  size_t lost = 0;
  remap("ONE_op_table", [&](Bytes old) { return remap_origin_table(old, moves[0]); });
  remap("CIRCLE_TRAINING", [&](Bytes old) { return remap_training(old, moves[0], lost); });
  remap("model_control_dependencies",
        [&](Bytes old) { return remap_control_dependencies(old, moves); });
  if (lost > 0) {
    listener.warn(fmt::format("the metadata 'CIRCLE_TRAINING' lost {} to the rewrites",
                              counted(lost, "trainable operator")));
  }
}

}  // namespace shaper::rewrite
