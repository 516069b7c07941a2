#include "ir/directory.h"

#include <algorithm>

#include "ir/module.h"

namespace shaper {

Directory::Directory(const Module& module) : module_(module), signatures_(module.graphs.size()) {
  for (const Signature& signature : module.signatures) {
    signatures_[signature.graph.index()].push_back(&signature);
    for (const auto* ports : {&signature.inputs, &signature.outputs}) {
      for (const auto& [name, value] : *ports)
        port_names_.try_emplace({signature.graph, value}, name);
    }
  }
}

std::string_view Directory::port_name(ValueRef value) const {
  const auto found = port_names_.find(value);
  return found != port_names_.end() ? found->second : module_[value].name;
}

NodeRef Directory::first_caller(GraphId graph) {
  if (first_callers_.empty()) {
    first_callers_.resize(module_.graphs.size());
    for (const GraphId id : module_.graph_ids()) {
      for (const NodeId node : module_[id].callers()) {
        for (const GraphId callee : module_[id][node].callees()) {
          NodeRef& first = first_callers_[callee.index()];
          if (!first.node && !module_[id][node].erased) first = {id, node};
        }
      }
    }
  }
  return first_callers_[graph.index()];
}

Directory::Names Directory::index_names(GraphId id, Among among) const {
  const Graph& graph = module_[id];
  Names names;
  const auto add = [&](ValueId value) {
    Bearers& bearers = names.try_emplace(graph[value].name, Bearers{.first = value}).first->second;
    if (value != bearers.first && !bearers.second) bearers.second = value;
  };
  if (among == Among::inputs) {
    std::ranges::for_each(graph.inputs(), add);
  } else {
    std::ranges::for_each(graph.value_ids(), add);
  }
  for (const Signature* signature : signatures(id)) {
    for (const auto* ports : {&signature->inputs, &signature->outputs}) {
      for (const auto& [name, value] : *ports) {
        if (among == Among::tensors || graph[value].is_input)
          names.try_emplace(name, Bearers{.first = value});
      }
    }
  }
  return names;
}

Directory::Bearers Directory::named(GraphId graph, Among among, std::string_view name) {
  const auto [entry, is_new] = names_.try_emplace({graph, among});
  if (is_new) entry->second = index_names(graph, among);
  const auto found = entry->second.find(name);
  return found != entry->second.end() ? found->second : Bearers{};
}

}  // namespace shaper
