#include "passes/resize/stale_metadata.h"

#include <algorithm>

namespace shaper {
namespace {

bool is_used(const Module& module, BufferId buffer) {
  return std::ranges::count(module.metadata, buffer, &Metadata::buffer) > 0 ||
         std::ranges::any_of(module.graphs, [&](const Graph& graph) {
           return std::ranges::count(graph.values(), buffer, &Value::buffer) > 0;
         });
}

}  // namespace

bool drop_metadata(Module& module, std::string_view name) {
  const Metadata* entry = module.find_metadata(name);
  if (entry == nullptr) return false;
  const BufferId buffer = entry->buffer;
  std::erase_if(module.metadata, [&](const Metadata& other) { return other.name == name; });
  if (!is_used(module, buffer)) {
    module.buffers[buffer.index()] = {};
    std::erase(module.unnamed_metadata, buffer);
  }
  return true;
}

void drop_memory_plans(Module& module, const Listener& listener) {
  for (const std::string_view name : {"OfflineMemoryAllocation", "ONE_execution_plan_table"}) {
    if (drop_metadata(module, name)) {
      listener.warn(fmt::format(
          "dropped the metadata {}: that memory plan no longer fits the model", quote(name)));
    }
  }
}

}  // namespace shaper
