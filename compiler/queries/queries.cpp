// What a Model tells of its shapes.

#include "compiler/bundles/bundle.h"
#include "compiler/session.h"
#include "exporters/reports/spelling.h"
#include "ir/lookup.h"
#include "ir/tensor/quantization.h"
#include "passes/analysis/cost.h"
#include "passes/analysis/stored_changes.h"

namespace shaper {
namespace {

Size public_size(Dim dim) { return {.number = dim.number(), .formula = to_string(dim)}; }

CostInfo public_cost(const Cost& cost) {
  return {.macs = public_size(cost.macs),
          .weight_bytes = public_size(cost.weight_bytes),
          .peak_bytes = public_size(cost.peak_bytes)};
}

std::vector<std::optional<size_t>> public_indices(std::span<const ValueId> values) {
  std::vector<std::optional<size_t>> indices;
  for (const ValueId value : values)
    indices.push_back(value ? std::optional<size_t>(value.index()) : std::nullopt);
  return indices;
}

TensorInfo info_of(const Module& module, ValueRef ref) {
  const Value& value = module[ref];
  TensorInfo info{.subgraph = ref.graph.index(),
                  .index = ref.value.index(),
                  .name = std::string(value.name),
                  .type = std::string(name_of(value.fact.type))};
  if (value.is_quantized()) {
    const Quantization quantization(value);
    info.scales.assign(quantization.scales().begin(), quantization.scales().end());
    info.zero_points = quantization.zero_points();
  }
  if (!value.fact.shape) return info;
  info.shape.emplace();
  for (const Dim dim : *value.fact.shape) info.shape->push_back(public_size(dim));
  return info;
}

std::vector<TensorInfo> infos_of(const Module& module, GraphId graph, const auto& values) {
  std::vector<TensorInfo> infos;
  for (const ValueId value : values) {
    if (value) infos.push_back(info_of(module, {graph, value}));
  }
  return infos;
}

GraphId existing_graph(const Module& module, size_t subgraph) {
  if (subgraph >= module.graphs.size()) fail<BadRequest>("there is no subgraph {}", subgraph);
  return GraphId(subgraph);
}

}  // namespace

std::string TensorInfo::shape_text() const {
  if (!shape) return "[*]";
  return fmt::format("[{}]", fmt::join(*shape | std::views::transform(&Size::formula), ","));
}

Summary Model::summary() {
  return session_->ask([&](const Module&) { return session_->summary(); });
}

TensorInfo Model::tensor(std::string_view name) {
  return session_->ask([&](const Module& module) {
    return info_of(module, find_tensor(module, session_->entry, name));
  });
}

std::vector<TensorInfo> Model::tensors(size_t subgraph) {
  return session_->ask([&](const Module& module) {
    const GraphId graph = existing_graph(module, subgraph);
    return infos_of(module, graph, module[graph].value_ids());
  });
}

std::vector<TensorInfo> Model::results(size_t operator_index, size_t subgraph) {
  return session_->ask([&](const Module& module) {
    const GraphId graph = existing_graph(module, subgraph);
    if (operator_index >= module[graph].nodes().size())
      fail<BadRequest>("there is no operator {}", operator_index);
    return infos_of(module, graph, module[graph][NodeId(operator_index)].results);
  });
}

std::vector<TensorInfo> Model::inputs() {
  return session_->ask([&](const Module& module) {
    return infos_of(module, session_->entry, module[session_->entry].inputs());
  });
}

std::vector<TensorInfo> Model::outputs() {
  return session_->ask([&](const Module& module) {
    return infos_of(module, session_->entry, module[session_->entry].outputs());
  });
}

size_t Model::subgraph_count() const { return session_->module().graphs.size(); }

std::vector<SignatureInfo> Model::signatures() {
  return session_->ask([&](const Module& module) {
    std::vector<SignatureInfo> infos;
    for (const Signature& signature : module.signatures) {
      const auto ports_of = [&](const std::vector<Signature::Port>& ports) {
        std::vector<SignatureInfo::Port> result;
        for (const auto& [name, value] : ports)
          result.push_back({std::string(name), info_of(module, {signature.graph, value})});
        return result;
      };
      infos.push_back({.key = std::string(signature.key),
                       .subgraph = signature.graph.index(),
                       .inputs = ports_of(signature.inputs),
                       .outputs = ports_of(signature.outputs)});
    }
    return infos;
  });
}

std::vector<OperationInfo> Model::operators(size_t subgraph) {
  return session_->ask([&](const Module& module) {
    const Graph& graph = module[existing_graph(module, subgraph)];
    const ModelCost costs = cost_of(module);
    std::vector<OperationInfo> infos;
    for (const NodeId id : graph.node_ids()) {
      const Node& node = graph[id];
      infos.push_back({.subgraph = subgraph,
                       .index = id.index(),
                       .kind = std::string(info(node.code).name),
                       .custom_name = std::string(node.custom_name),
                       .version = node.version,
                       .inputs = public_indices(node.operands),
                       .outputs = public_indices(node.results),
                       .cost = public_cost(costs.graphs[subgraph].operators[id.index()])});
    }
    return infos;
  });
}

std::vector<RequirementInfo> Model::requirements() {
  return session_->ask([&](const Module& module) {
    std::vector<RequirementInfo> infos;
    for (const auto& [condition, node] : session_->infer().requirements()) {
      const NodeRef place = node.node ? node : NodeRef{scope_of(condition), NodeId{}};
      infos.push_back({.condition = to_string(condition),
                       .location = session_->location_of(locus_of(module, place))});
    }
    return infos;
  });
}

CostInfo Model::cost(size_t subgraph) {
  return session_->ask([&](const Module& module) {
    const ModelCost costs = cost_of(module);
    const GraphCost& graph = costs.graphs[existing_graph(module, subgraph).index()];
    CostInfo total = public_cost(graph.total);
    if (graph.peaks.size() > 1) total.peak_bytes = {.formula = spell_peak(graph)};
    return total;
  });
}

std::optional<ArenaInfo> Model::arena() {
  return session_->guard([&]() -> std::optional<ArenaInfo> {
    const std::optional<ArenaSizes> sizes = session_->arena_findings();
    if (!sizes) return std::nullopt;
    if (!sizes->bytes) return ArenaInfo{.why_unknown = sizes->why_unknown};
    const auto [host64, arm32, cmsis_nn, any] = *sizes->bytes;
    return ArenaInfo{.host64 = host64, .arm32 = arm32, .cmsis_nn = cmsis_nn, .cmsis_nn_any = any};
  });
}

std::optional<MemoryPlanInfo> Model::memory_plan() {
  return session_->guard([&]() -> std::optional<MemoryPlanInfo> {
    const auto plan = session_->memory_findings();
    if (!plan) return std::nullopt;
    MemoryPlanInfo result{.bytes = plan->bytes,
                          .lower_bound = plan->lower_bound,
                          .unplanned_bytes = plan->unplanned_bytes,
                          .whole_arena = plan->whole_arena};
    for (const MemoryBlock& block : plan->blocks) {
      result.blocks.push_back({.subgraph = block.value.graph.index(),
                               .tensor = block.value.value.index(),
                               .offset = block.offset,
                               .bytes = block.bytes,
                               .first = block.first,
                               .last = block.last});
    }
    return result;
  });
}

std::vector<std::string> Model::differences() { return session_->ask(list_differences); }

}  // namespace shaper
