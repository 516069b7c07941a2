#include "passes/interface/signatures.h"

#include <map>
#include <set>

#include "ir/call_graph.h"
#include "ir/lookup.h"
#include "passes/edit/compact.h"
#include "passes/edit/ports.h"
#include "passes/edit/shared_subgraphs.h"

namespace shaper {
namespace {

/// Those that the signature leaves out come last.
std::vector<ValueId> in_name_order(const Graph& graph, Signature signature, Side side) {
  std::vector<Signature::Port>& named = ports_of(signature, side);
  std::ranges::stable_sort(named, {}, &Signature::Port::name);
  const std::vector<ValueId>& old = ports_of(graph, side);
  std::map<ValueId, size_t> left;
  for (const ValueId value : old) ++left[value];
  std::vector<ValueId> sorted;
  const auto take = [&](ValueId value) {
    if (left[value] == 0) return;
    --left[value];
    sorted.push_back(value);
  };
  std::ranges::for_each(named, take, &Signature::Port::value);
  std::ranges::for_each(old, take);
  return sorted;
}

/// Where a graph has several, the last decides, as in tflite2circle.
std::vector<Signature> ordering_signatures(const Module& module) {
  std::vector<Signature> found;
  if (module.signatures.empty()) return found;
  const CallGraph calls(module);
  for (const GraphId graph : module.graph_ids()) {
    const auto signatures = module.directory().signatures(graph);
    if (!signatures.empty() && !calls.is_called(graph)) found.push_back(*signatures.back());
  }
  return found;
}

/// The descriptions were of another graph's inputs and outputs.
void describe_new_main_graph(Module& module, GraphId main, const Listener& listener) {
  for (const Side side : both_sides) {
    std::vector<PortHistory> histories;
    for (const ValueId value : ports_of(module[main], side))
      histories.push_back({.tensor = {module, {main, value}}});
    follow_port_descriptions(module, side, ports_of(module[GraphId(0)], side), histories, listener);
  }
}

/// The graphs in `first` become the first subgraphs.
void set_signatures(Module& module, std::vector<Signature> signatures, std::vector<GraphId> first,
                    const Listener& listener) {
  if (first[0].index() != 0) {
    if (CallGraph(module).is_called(first[0])) {
      fail<BadRequest>("signature {} cannot come first, as another subgraph calls its own",
                       quote(signatures[0].key));
    }
    describe_new_main_graph(module, first[0], listener);
  }
  module.signatures = std::move(signatures);
  module.cached_directory.reset();
  compact(module, unchanged_origins(module), {.first = std::move(first)}, listener);
}

/// Converters start the names of a signature's graph and ports with its key.
void set_key(Module& module, Signature& signature, const std::string& key) {
  Graph& graph = module[signature.graph];
  const auto renew = [&](std::string_view& name) {
    if (name.starts_with(signature.key))
      name = module.storage.keep(
          std::string_view(key + std::string(name.substr(signature.key.size()))));
  };
  renew(graph.name);
  std::set<ValueId> ports(graph.inputs().begin(), graph.inputs().end());
  ports.insert(graph.outputs().begin(), graph.outputs().end());
  for (const ValueId port : ports) renew(graph[port].name);
  signature.key = module.storage.keep(std::string_view(key));
}

}  // namespace

void keep_signatures(Module& module, const std::vector<std::string>& lists,
                     const Listener& listener) {
  std::vector<Signature> kept;
  for (const size_t index : match_signatures(module, lists))
    kept.push_back(module.signatures[index]);
  if (kept.empty()) fail<BadRequest>("at least one signature must stay");
  const GraphId main = kept[0].graph;
  set_signatures(module, std::move(kept), {main}, listener);
}

void copy_signatures(Module& module, const std::vector<SignatureCopy>& copies,
                     const Listener& listener) {
  std::vector<Signature> signatures;
  std::vector<GraphId> graphs;
  for (const SignatureCopy& copy : copies) {
    Signature& signature =
        signatures.emplace_back(*std::ranges::find(module.signatures, copy.of, &Signature::key));
    if (std::ranges::count(graphs, signature.graph) > 0) {
      module.graphs.push_back(module[signature.graph]);
      signature.graph = GraphId(module.graphs.size() - 1);
    }
    graphs.push_back(signature.graph);
  }
  for (size_t i = 0; i < copies.size(); ++i) set_key(module, signatures[i], copies[i].key);
  module.cached_directory.reset();
  set_signatures(module, std::move(signatures), std::move(graphs), listener);
  copy_shared_subgraphs(module);
}

void sort_by_signature(Module& module, const Listener& listener) {
  for (const Signature& signature : ordering_signatures(module)) {
    for (const Side side : both_sides) {
      set_ports(module, signature.graph, side,
                in_name_order(module[signature.graph], signature, side), listener);
    }
  }
}

void warn_unless_sorted(const Module& module, const Listener& listener) {
  for (const Signature& signature : ordering_signatures(module)) {
    const Graph& graph = module[signature.graph];
    for (const Side side : both_sides) {
      if (in_name_order(graph, signature, side) == ports_of(graph, side)) continue;
      return listener.warn(fmt::format(
          "the {}s of signature {} keep their order, where tflite2circle sorts them by name; ONE's "
          "runtimes bind them by position\n  hint: --sort_by_signature gives tflite2circle's order",
          noun_for(side), quote(signature.key)));
    }
  }
}

}  // namespace shaper
