#include "passes/interface/signatures.h"

#include <map>

#include "ir/call_graph.h"
#include "ir/lookup.h"
#include "passes/edit/compact.h"
#include "passes/edit/ports.h"

namespace shaper {
namespace {

constexpr std::array both_sides{Side::inputs, Side::outputs};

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
      histories.push_back({.name = module.directory().port_name({main, value})});
    follow_port_descriptions(module, side, ports_of(module[GraphId(0)], side).size(), histories,
                             listener);
  }
}

}  // namespace

void keep_signatures(Module& module, const std::vector<std::string>& lists,
                     const Listener& listener) {
  std::vector<Signature> kept;
  for (const size_t index : match_signatures(module, lists))
    kept.push_back(module.signatures[index]);
  if (kept.empty()) fail<BadRequest>("at least one signature must stay");
  const GraphId main = kept[0].graph;
  if (main.index() != 0) {
    if (CallGraph(module).is_called(main)) {
      fail<BadRequest>("signature {} cannot come first, as another subgraph calls its own",
                       quote(kept[0].key));
    }
    describe_new_main_graph(module, main, listener);
  }
  module.signatures = std::move(kept);
  module.cached_directory.reset();
  compact(module, unchanged_origins(module), {.first = main}, listener);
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
