#include "passes/edit/metadata/entries.h"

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

void set_metadata(Module& module, std::string_view name, Bytes data) {
  const Metadata* old = module.find_metadata(name);
  const BufferId buffer = old == nullptr ? BufferId(0) : old->buffer;
  drop_metadata(module, name);
  const bool is_free = buffer.index() != 0 && !is_used(module, buffer);
  if (is_free) module.buffers[buffer.index()].data = data;
  module.metadata.push_back({.name = name, .buffer = is_free ? buffer : module.add_buffer(data)});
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
