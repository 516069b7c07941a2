#include "passes/edit/compact.h"

#include <algorithm>

#include "ir/tensor/quantization.h"
#include "ir/validate.h"
#include "passes/edit/runtime_version.h"
#include "passes/edit/shared_subgraphs.h"
#include "passes/metadata/compressed_tensors.h"
#include "passes/metadata/entries.h"
#include "passes/metadata/operator_indices.h"
#include "passes/metadata/renumbering.h"

namespace shaper {
namespace {

class Compactor {
 public:
  /// Finds what stays.
  Compactor(Module& module, const Compaction& how)
      : module_(module),
        compressed_(module),
        graphs_(module.graphs.size()),
        buffers_(module.buffers.size()) {
    for (Graph& graph : module_.graphs) graph.sort();
    find_graphs(how.first);
    buffers_.keep(BufferId(0));
    for (const GraphId id : module_.graph_ids())
      find_values(id, how.kept_tensors.empty() ? 0 : how.kept_tensors[id.index()]);
    compressed_.keep_tables(values_, buffers_);
    for (const Metadata& entry : module_.metadata) buffers_.keep(entry.buffer);
    for (const BufferId buffer : module_.unnamed_metadata) buffers_.keep(buffer);
    buffers_.number();
  }

  [[nodiscard]] bool moves_operators() const {
    return !graphs_.changes_none() || std::ranges::any_of(module_.graphs, [](const Graph& graph) {
      return !std::ranges::equal(graph.schedule(), graph.node_ids());
    });
  }
  [[nodiscard]] bool moves_tensors() const {
    return !std::ranges::all_of(values_, &Renumbering<ValueId>::changes_none);
  }

  [[nodiscard]] Moves moves(const Origins& origins) const {
    Moves moves;
    for (const GraphId id : graphs_.kept()) {
      const std::vector<NodeOrigin>& origin = origins[id.index()];
      MovedOperators& moved = moves.emplace_back(MovedOperators{.old_graph = id});
      for (const NodeId node : module_[id].node_ids()) {
        if (origin[node.index()].made_for != node) continue;
        moved.successors.emplace_back();
        moved.absorbed_by.push_back(origin[node.index()].absorbed_by);
      }
      for (const NodeId node : module_[id].schedule())
        moved.successors[origin[node.index()].made_for.index()].push_back(
            module_[id][node].position);
    }
    return moves;
  }

  void run(const Listener& listener) {
    renumber();
    compressed_.renumber(graphs_, values_, buffers_, listener);
  }

 private:
  void find_graphs(const std::vector<GraphId>& first) {
    std::vector pending = first;
    for (const Signature& signature : module_.signatures) pending.push_back(signature.graph);
    // LiteRT finds the subgraphs that test a delegate by their names.
    for (const GraphId id : module_.graph_ids()) {
      if (module_[id].name.starts_with("VALIDATION:")) pending.push_back(id);
    }
    while (!pending.empty()) {
      const GraphId id = pending.back();
      pending.pop_back();
      if (!graphs_.keep(id)) continue;
      for (const NodeId node : module_[id].callers()) {
        if (!module_[id][node].erased)
          std::ranges::copy(module_[id][node].callees(), std::back_inserter(pending));
      }
      if (module_.graphs.size() > 1) find_graphs_called_by_name(id, pending);
    }
    graphs_.number(first);
  }

  // A Flex operator names its functions in attributes, at any depth of its NodeDef. A name that
  // occurs there by chance only keeps a subgraph that could have gone.
  void find_graphs_called_by_name(GraphId caller, std::vector<GraphId>& found) const {
    std::string attributes;
    for (const Node& node : module_[caller].nodes()) {
      if (!node.erased && node.custom_name.starts_with("Flex"))
        attributes += as_text(node.custom_options);
    }
    if (attributes.empty()) return;
    for (const GraphId id : module_.graph_ids()) {
      const std::string_view name = module_[id].name;
      if (!graphs_(id) && !name.empty() && attributes.find(name) != std::string::npos)
        found.push_back(id);
    }
  }

  void find_values(GraphId id, size_t kept) {
    const Graph& graph = module_[id];
    auto& values = values_.emplace_back(graph.values().size());
    if (!graphs_(id)) return;
    std::vector<ValueId> pending;
    const auto add = [&](const auto& ids) {
      for (const ValueId value : ids) {
        if (values.keep(value)) pending.push_back(value);
      }
    };
    add(ValueId::first(kept));
    add(graph.inputs());
    add(graph.outputs());
    for (const NodeId node : graph.schedule()) {
      add(graph[node].operands);
      add(graph[node].results);
      add(graph[node].intermediates);
    }
    for (const Signature* signature : module_.directory().signatures(id)) {
      add(signature->inputs | std::views::transform(&Signature::Port::value));
      add(signature->outputs | std::views::transform(&Signature::Port::value));
    }
    while (!pending.empty()) {
      const ValueId value = pending.back();
      pending.pop_back();
      if (module_.data(graph[value].buffer).data() != nullptr) buffers_.keep(graph[value].buffer);
      if (!graph[value].is_quantized()) continue;
      for (const auto* field : Quantization::tensor_fields)
        add(std::array{Quantization(graph[value]).tensor(field)});
    }
    values.number();
  }

  Graph compacted(Graph graph, const Renumbering<ValueId>& values) {
    for (const ValueId id : graph.value_ids()) {
      if (!values(id)) continue;
      Value& value = graph[id];
      if (value.is_quantized() && Quantization(value).tensor("scales"))
        graph.set_extras(id, Quantization(value).with_tensors(module_.storage, std::cref(values)));
      value.buffer = buffers_(value.buffer) ? buffers_(value.buffer) : BufferId(0);
    }
    for (const NodeId id : graph.callers()) {
      Node& node = graph[id];
      if (!node.erased)
        node.options = with_callees(module_.storage, node, graphs_.all(node.callees()));
    }
    graph.compact(values.new_ids());
    return graph;
  }

  void renumber() {
    std::vector<Graph> graphs;
    for (const GraphId id : graphs_.kept())
      graphs.push_back(compacted(std::move(module_[id]), values_[id.index()]));
    module_.graphs = std::move(graphs);

    std::vector<Buffer> buffers;
    for (const BufferId id : BufferId::first(module_.buffers.size())) {
      if (buffers_(id)) buffers.push_back(module_.buffers[id.index()]);
    }
    module_.buffers = std::move(buffers);
    for (Metadata& entry : module_.metadata) entry.buffer = buffers_(entry.buffer);
    module_.unnamed_metadata = buffers_.all(module_.unnamed_metadata);

    for (Signature& signature : module_.signatures) {
      for (auto* ports : {&signature.inputs, &signature.outputs}) {
        for (Signature::Port& port : *ports)
          port.value = values_[signature.graph.index()](port.value);
      }
      signature.graph = graphs_(signature.graph);
    }
  }

  Module& module_;
  CompressedTensors compressed_;
  Renumbering<GraphId> graphs_;
  Renumbering<BufferId> buffers_;
  std::vector<Renumbering<ValueId>> values_;
};

}  // namespace

Origins unchanged_origins(const Module& module) {
  Origins origins;
  for (const Graph& graph : module.graphs) {
    std::vector<NodeOrigin>& of_graph = origins.emplace_back();
    for (const NodeId node : graph.node_ids()) of_graph.push_back({.made_for = node});
  }
  return origins;
}

void compact(Module& module, const Origins& origins, const Compaction& how,
             const Listener& listener) {
  Compactor compactor(module, how);
  const bool moves_operators = how.is_edited || compactor.moves_operators();
  const bool is_changed = moves_operators || compactor.moves_tensors();
  const bool remaps = moves_operators && has_operator_metadata(module);
  const Moves moves = remaps ? compactor.moves(origins) : Moves{};
  compactor.run(listener);
  if (remaps) remap_operator_metadata(module, moves, listener);
  if (is_changed) drop_memory_plans(module);
  if (how.is_edited) raise_runtime_version(module);
  self_check("an edit", [&] { validate(module); });
}

}  // namespace shaper
