#include "passes/metadata/entries.h"

#include <algorithm>

namespace shaper {
namespace {

bool is_used(const Module& module, BufferId buffer) {
  return std::ranges::count(module.metadata, buffer, &Metadata::buffer) > 0 ||
         std::ranges::any_of(module.graphs, [&](const Graph& graph) {
           return std::ranges::count(graph.values(), buffer, &Value::buffer) > 0;
         });
}

void refuse_if_plan_is_compiled_in(const Module& module) {
  if (module.find_metadata(micro_plan_name) == nullptr) return;
  for (const Graph& graph : module.graphs) {
    for (const Node& node : graph.nodes()) {
      if (node.erased || !node.has(Trait::fixed_sizes)) continue;
      fail(
          "cannot change the model: its operator {} holds the addresses of the memory plan {}\n"
          "  hint: make the change before compiling the model for the accelerator",
          quote(node.custom_name), quote(micro_plan_name));
    }
  }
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

Record without_debug_index(Storage& storage, Record extras) {
  constexpr std::string_view field = "debug_metadata_index";
  if (extras.scalar(field, -1) < 0) return extras;
  return storage.edited(*extras.type(), extras, [&](TableWriter& writer) {
    writer.omit({writer.type().find(field)->slot});
  });
}

void drop_memory_plans(Module& module) {
  refuse_if_plan_is_compiled_in(module);
  for (const std::string_view name : {micro_plan_name, one_plan_name}) drop_metadata(module, name);
}

}  // namespace shaper
