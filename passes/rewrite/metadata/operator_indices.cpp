#include "passes/rewrite/metadata/operator_indices.h"

#include <algorithm>

#include "passes/resize/stale_metadata.h"

namespace shaper::rewrite {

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
