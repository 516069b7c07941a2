#include "passes/edit/ports.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/call_graph.h"
#include "passes/analysis/effects.h"
#include "passes/edit/compact.h"
#include "passes/edit/metadata/entries.h"

namespace shaper {
namespace {

/// Cutting off a custom operator is what new outputs are often for, so only state keeps a node.
void erase_unread_nodes(Module& module, GraphId id) {
  Graph& graph = module[id];
  const Effects effects(module, CallGraph(module));
  for (const NodeId node : graph.schedule() | std::views::reverse) {
    const Node& n = graph[node];
    if (n.results.empty() || graph.has_read_result(node)) continue;
    if (!info(n.code).calls_subgraphs || effects.is_removable({id, node})) graph.erase(node);
  }
}

/// For each old output, the new one that takes its names: itself, else the newcomer at its
/// position, else the first newcomer that is left.
std::multimap<ValueId, ValueId> successors_of(const std::vector<ValueId>& old,
                                              const std::vector<ValueId>& now) {
  std::multimap<ValueId, ValueId> successors;
  std::multimap<ValueId, size_t> leaving;
  for (size_t i = 0; i < old.size(); ++i) leaving.emplace(old[i], i);
  std::set<size_t> newcomers;
  for (size_t i = 0; i < now.size(); ++i) {
    if (const auto same = leaving.lower_bound(now[i]);
        same != leaving.end() && same->first == now[i]) {
      successors.emplace(now[i], now[i]);
      leaving.erase(same);
    } else {
      newcomers.insert(i);
    }
  }
  std::set<size_t> displaced;
  for (const auto& [value, position] : leaving) {
    if (newcomers.erase(position) > 0) {
      successors.emplace(value, now[position]);
    } else {
      displaced.insert(position);
    }
  }
  for (const size_t position : displaced)
    successors.emplace(old[position], now[newcomers.extract(newcomers.begin()).value()]);
  return successors;
}

void rename_ports(std::vector<Signature::Port>& ports, std::multimap<ValueId, ValueId> successors) {
  for (Signature::Port& port : ports) {
    const auto [first, last] = successors.equal_range(port.value);
    if (first == last) continue;
    port.value = first->second;
    // A tensor that was returned twice has a successor for each of its names.
    if (std::next(first) != last) successors.erase(first);
  }
}

}  // namespace

void drop_port_metadata(Module& module, GraphId graph, const Listener& listener) {
  if (graph.index() == 0 && drop_metadata(module, "TFLITE_METADATA")) {
    listener.warn(
        "dropped the metadata 'TFLITE_METADATA', which describes the old inputs and outputs");
  }
}

void freeze_port(Module& module, ValueRef input, const Dims& dims, Bytes data,
                 const Listener& listener) {
  module[input].buffer = module.add_buffer(data);
  module[input].stored = module.store(dims);
  std::vector<ValueId> inputs = module[input.graph].inputs();
  std::erase(inputs, input.value);
  module[input.graph].set_inputs(std::move(inputs));
  for (Signature& signature : module.signatures) {
    if (signature.graph == input.graph)
      std::erase_if(signature.inputs, [&](const auto& port) { return port.value == input.value; });
  }
  module.cached_directory.reset();
  drop_port_metadata(module, input.graph, listener);
}

void replace_outputs(Module& module, GraphId graph, std::vector<ValueId> outputs,
                     const Listener& listener) {
  const auto successors = successors_of(module[graph].outputs(), outputs);
  for (Signature& signature : module.signatures) {
    if (signature.graph == graph) rename_ports(signature.outputs, successors);
  }
  if (outputs != module[graph].outputs()) drop_port_metadata(module, graph, listener);
  module[graph].set_outputs(std::move(outputs));
  for (Graph& each : module.graphs) {
    for (Value& value : each.values()) value.fact.type = value.stored_type;
  }
  erase_unread_nodes(module, graph);
  compact(module, unchanged_origins(module), true, listener);
}

}  // namespace shaper
