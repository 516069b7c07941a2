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
  for (const Signature::Port& port : named) settled.insert(port.value);
  for (const ValueId value : ports) {
    if (settled.insert(value).second) add_port(module, signature, side, value, graph[value].name);
  }
}

}  // namespace

void add_port(Module& module, Signature& signature, Side side, ValueId value,
              std::string_view wanted) {
  std::vector<Signature::Port>& ports = ports_of(signature, side);
  std::string name(wanted.empty() ? noun_for(side) : wanted);
  while (std::ranges::count(ports, name, &Signature::Port::name) > 0)
    name += fmt::format("_{}", ports.size());
  ports.push_back({.name = module.storage.keep(std::string_view(name)), .value = value});
}

std::vector<std::string_view> port_names(const Module& module, GraphId graph, Side side) {
  std::multimap<ValueId, std::string_view> unused;
  for (const Signature* signature : module.directory().signatures(graph) | std::views::take(1)) {
    for (const auto& [name, value] : side == Side::inputs ? signature->inputs : signature->outputs)
      unused.emplace(value, name);
  }
  std::vector<std::string_view> names;
  for (const ValueId port : ports_of(module[graph], side)) {
    const auto [first, last] = unused.equal_range(port);
    names.push_back(first != last ? unused.extract(first).mapped()
                                  : module.directory().port_name({graph, port}));
  }
  return names;
}

void require_uncalled(const Module& module, GraphId graph) {
  if (CallGraph(module).is_called(graph))
    fail<BadRequest>("subgraph {} is called by another, which fixes its inputs and outputs",
                     graph.index());
}

std::vector<PortHistory> port_histories(const Module& module, GraphId graph, Side side,
                                        const std::vector<ValueId>& now) {
  const std::vector<ValueId>& old = ports_of(module[graph], side);
  std::multimap<ValueId, size_t> positions;
  for (size_t i = 0; i < old.size(); ++i) positions.emplace(old[i], i);
  std::vector<PortHistory> histories;
  for (const ValueId value : now) {
    PortHistory& history = histories.emplace_back(PortHistory{.tensor = {module, {graph, value}}});
    if (const auto [first, last] = positions.equal_range(value); first != last)
      history.old_position = positions.extract(first).mapped();
  }
  return histories;
}

void set_ports(Module& module, GraphId id, Side side, std::span<const PortHistory> histories,
               const Listener& listener) {
  Graph& graph = module[id];
  std::vector<ValueId> ports;
  for (const PortHistory& each : histories) ports.push_back(each.tensor.id());
  if (id.index() == 0)
    follow_port_descriptions(module, side, ports_of(graph, side), histories, listener);
  for (Signature& signature : module.signatures) {
    if (signature.graph == id) follow_in_signature(module, signature, side, ports);
  }
  side == Side::inputs ? graph.set_inputs(std::move(ports)) : graph.set_outputs(std::move(ports));
  module.cached_directory.reset();
}

void set_ports(Module& module, GraphId graph, Side side, const std::vector<ValueId>& ports,
               const Listener& listener) {
  set_ports(module, graph, side, port_histories(module, graph, side, ports), listener);
}

void pass_on_output_names(Module& module, GraphId graph, const std::vector<ValueId>& outputs) {
  const auto successors = successors_of(module[graph].outputs(), outputs);
  for (Signature& signature : module.signatures) {
    if (signature.graph == graph) rename_ports(signature.outputs, successors);
  }
}

void note_changed_ports(Module& module, GraphId graph, Side side, const std::vector<ValueId>& old,
                        const Kinship& kinship, const Listener& listener) {
  if (graph.index() != 0) return;
  std::vector<PortHistory> histories;
  for (size_t i = 0; i < old.size(); ++i) {
    const ValueId now = ports_of(module[graph], side)[i];
    histories.push_back({.tensor = {module, {graph, now}},
                         .old_position = i,
                         .kinship = now == old[i] ? Kinship{} : kinship});
  }
  follow_port_descriptions(module, side, old, histories, listener);
}

void freeze_port(Module& module, ValueRef input, const Dims& dims, Bytes data,
                 const Listener& listener) {
  module[input].buffer = module.add_buffer(data);
  module[input].stored = module.store(dims);
  std::vector<ValueId> inputs = module[input.graph].inputs();
  std::erase(inputs, input.value);
  set_ports(module, input.graph, Side::inputs, inputs, listener);
}

}  // namespace shaper
