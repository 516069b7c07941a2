#include "passes/interface/strip.h"

#include <set>

#include "ir/call_graph.h"
#include "passes/metadata/entries.h"

namespace shaper {
namespace {

constexpr auto debug_entries =
    std::to_array<std::string_view>({"debug_metadata", "ONE_op_table", "ONE_source_table"});

}  // namespace

void strip(Module& module) {
  for (const std::string_view name : debug_entries) drop_metadata(module, name);
  const CallGraph calls(module);
  for (const GraphId id : module.graph_ids()) {
    Graph& graph = module[id];
    graph.extras = without_debug_index(module.storage, graph.extras);
    for (const NodeId node : graph.node_ids())
      graph[node].extras = without_debug_index(module.storage, graph[node].extras);
    for (Value& value : graph.values()) {
      if (!calls.is_exposed(id) || !(value.is_input || value.is_output())) value.name = {};
    }
  }
  module.cached_directory.reset();
}

void name_unnamed_tensors(Module& module) {
  for (Graph& graph : module.graphs) {
    std::set<std::string_view> taken;
    for (const Value& value : graph.values()) taken.insert(value.name);
    for (const ValueId id : graph.value_ids()) {
      if (!graph[id].name.empty()) continue;
      std::string name = fmt::format("{:x}", id.index());
      while (taken.contains(name)) name += '_';
      graph[id].name = module.storage.keep(std::string_view(name));
    }
  }
  module.cached_directory.reset();
}

}  // namespace shaper
