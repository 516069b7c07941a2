#include "passes/edit/ports.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/call_graph.h"

namespace shaper {
namespace {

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

void follow_in_signature(Module& module, Signature& signature, Side side,
                         const std::vector<ValueId>& ports) {
  const Graph& graph = module[signature.graph];
  std::vector<Signature::Port>& named = ports_of(signature, side);
  const std::set<ValueId> now(ports.begin(), ports.end());
  std::erase_if(named, [&](const Signature::Port& port) { return !now.contains(port.value); });

  // A signature may leave out some ports, and then goes on doing so.
  std::set<ValueId> settled(ports_of(graph, side).begin(), ports_of(graph, side).end());
  std::set<std::string> names;
  for (const auto& [name, value] : named) {
    names.emplace(name);
    settled.insert(value);
  }
  for (const ValueId value : ports) {
    if (!settled.insert(value).second) continue;
    std::string name(graph[value].name.empty() ? noun_for(side) : graph[value].name);
    while (!names.insert(name).second) name += fmt::format("_{}", named.size());
    named.push_back({.name = module.storage.keep(std::string_view(name)), .value = value});
  }
}

std::vector<PortHistory> histories_of(const Graph& graph, const std::vector<ValueId>& old,
                                      const std::vector<ValueId>& now) {
  std::multimap<ValueId, size_t> positions;
  for (size_t i = 0; i < old.size(); ++i) positions.emplace(old[i], i);
  std::vector<PortHistory> histories;
  for (const ValueId value : now) {
    PortHistory& history = histories.emplace_back(PortHistory{.name = graph[value].name});
    if (const auto [first, last] = positions.equal_range(value); first != last)
      history.old_position = positions.extract(first).mapped();
  }
  return histories;
}

}  // namespace

const std::vector<ValueId>& ports_of(const Graph& graph, Side side) {
  return side == Side::inputs ? graph.inputs() : graph.outputs();
}

std::string_view noun_for(Side side) { return side == Side::inputs ? "input" : "output"; }

void require_uncalled(const Module& module, GraphId graph) {
  if (CallGraph(module).is_called(graph))
    fail<BadRequest>("subgraph {} is called by another, which fixes its inputs and outputs",
                     graph.index());
}

void set_ports(Module& module, GraphId id, Side side, std::vector<ValueId> ports,
               const Listener& listener) {
  Graph& graph = module[id];
  for (Signature& signature : module.signatures) {
    if (signature.graph == id) follow_in_signature(module, signature, side, ports);
  }
  if (const std::vector<ValueId>& old = ports_of(graph, side); id.index() == 0)
    follow_port_descriptions(module, side, old.size(), histories_of(graph, old, ports), listener);
  side == Side::inputs ? graph.set_inputs(std::move(ports)) : graph.set_outputs(std::move(ports));
  module.cached_directory.reset();
}

void pass_on_output_names(Module& module, GraphId graph, const std::vector<ValueId>& outputs) {
  const auto successors = successors_of(module[graph].outputs(), outputs);
  for (Signature& signature : module.signatures) {
    if (signature.graph == graph) rename_ports(signature.outputs, successors);
  }
}

void note_changed_ports(Module& module, GraphId graph, Side side, const std::vector<ValueId>& old,
                        PortHistory::Change change, const Listener& listener) {
  if (graph.index() != 0) return;
  std::vector<PortHistory> histories;
  for (size_t i = 0; i < old.size(); ++i) {
    const bool is_same = ports_of(module[graph], side)[i] == old[i];
    histories.push_back(
        {.old_position = i, .change = is_same ? PortHistory::Change::none : change});
  }
  follow_port_descriptions(module, side, old.size(), histories, listener);
}

void freeze_port(Module& module, ValueRef input, const Dims& dims, Bytes data,
                 const Listener& listener) {
  module[input].buffer = module.add_buffer(data);
  module[input].stored = module.store(dims);
  std::vector<ValueId> inputs = module[input.graph].inputs();
  std::erase(inputs, input.value);
  set_ports(module, input.graph, Side::inputs, std::move(inputs), listener);
}

}  // namespace shaper
