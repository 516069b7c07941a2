#include "passes/interface/interface.h"

#include <algorithm>

#include "ir/call_graph.h"
#include "ir/constants.h"
#include "ir/lookup.h"
#include "passes/analysis/effects.h"
#include "passes/edit/compact.h"
#include "passes/edit/metadata/entries.h"

namespace shaper {
namespace {

void require_uncalled(const Module& module, GraphId graph) {
  if (CallGraph(module).is_called(graph))
    fail<BadRequest>("subgraph {} is called by another, which fixes its inputs and outputs",
                     graph.index());
}

void drop_port_metadata(Module& module, GraphId graph, const Listener& listener) {
  if (graph.index() == 0 && drop_metadata(module, "TFLITE_METADATA")) {
    listener.warn(
        "dropped the metadata 'TFLITE_METADATA', which describes the old inputs and outputs");
  }
}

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

}  // namespace

void freeze_input(Module& module, GivenSizes& given, ValueRef input, const Elements& elements,
                  const Listener& listener) {
  require_uncalled(module, input.graph);
  const Dims dims = given.shape_for_elements(input, elements.size());
  Value& value = module[input];
  value.buffer = module.add_buffer(*encode(module.storage, value.stored_type, elements));
  value.stored = module.store(dims);

  std::vector<ValueId> inputs = module[input.graph].inputs();
  std::erase(inputs, input.value);
  module[input.graph].set_inputs(std::move(inputs));
  for (Signature& signature : module.signatures) {
    if (signature.graph == input.graph)
      std::erase_if(signature.inputs, [&](const auto& port) { return port.value == input.value; });
  }
  module.cached_directory.reset();
  given.forget(input);
  given.mark_stale();
  drop_port_metadata(module, input.graph, listener);
}

void change_outputs(Module& module, GraphId id, const std::vector<std::string>& names,
                    const Listener& listener) {
  require_uncalled(module, id);
  Graph& graph = module[id];
  const std::vector<ValueId> old = graph.outputs();
  if (names.size() != old.size()) {
    fail<BadRequest>("the model has {}, but got {} for them", counted(old.size(), "output"),
                     counted(names.size(), "name"));
  }
  std::vector<ValueId> outputs;
  for (const std::string& name : names) {
    const ValueRef found = find_tensor(module, id, name);
    if (found.graph != id)
      fail<BadRequest>("{} is not in the subgraph whose outputs change", describe(module, found));
    outputs.push_back(found.value);
  }
  std::map<ValueId, ValueId> successors;
  for (size_t i = 0; i < old.size(); ++i) successors.try_emplace(old[i], outputs[i]);
  for (Signature& signature : module.signatures) {
    if (signature.graph != id) continue;
    for (Signature::Port& port : signature.outputs)
      port.value = successors.try_emplace(port.value, port.value).first->second;
  }
  if (outputs != old) drop_port_metadata(module, id, listener);
  graph.set_outputs(std::move(outputs));
  for (Graph& each : module.graphs) {
    for (Value& value : each.values()) value.fact.type = value.stored_type;
  }
  erase_unread_nodes(module, id);
  compact(module, unchanged_origins(module), true, listener);
}

}  // namespace shaper
