#include "passes/analysis/causes.h"

#include <algorithm>
#include <set>

#include "ir/lookup.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

ValueId unranked_operand(const Graph& graph, const Node& node) {
  const auto* found =
      std::ranges::find_if(node.operands, [&](ValueId id) { return id && !graph[id].fact.shape; });
  return found == node.operands.end() ? ValueId{} : *found;
}

/// A size or element that mentions the symbol being traced.
struct Link {
  ValueId value;
  Dim dim;
};

bool mentions(Dim dim, const Symbol* symbol) {
  return any_symbol(dim, [&](const Symbol& other) { return &other == symbol; });
}

/// Where a node got the symbol from; best is an operand that has the very same size.
std::optional<Link> step_back(const Graph& graph, const Link& link, const Symbol* symbol) {
  const NodeId producer = graph[link.value].producer;
  if (!producer) return std::nullopt;
  std::optional<Link> found;
  const auto consider = [&](const Link& candidate) {
    if (mentions(candidate.dim, symbol) &&
        (!found || (found->dim != link.dim && candidate.dim == link.dim)))
      found = candidate;
  };
  for (const ValueId operand : graph[producer].operands) {
    if (!operand) continue;
    const Fact& fact = graph[operand].fact;
    for (const Dim dim : fact.shape.value_or(Dims{})) consider({operand, dim});
    for (const Element& element : fact.contents ? *fact.contents : Elements{})
      consider({operand, element.dim});
  }
  return found;
}

std::vector<SymbolTrail::Step> steps_to(const Graph& graph, Link link, const Symbol* symbol) {
  std::vector<SymbolTrail::Step> steps;
  while (const auto before = step_back(graph, link, symbol)) {
    if (before->dim != link.dim)
      steps.push_back({.node = graph[link.value].producer, .from = before->dim, .to = link.dim});
    link = *before;
  }
  return steps;
}

}  // namespace

Causes::Causes(const Module& module, const Findings& findings)
    : module_(module), findings_(findings) {
  for (const Graph& graph : module.graphs) find_rank_roots(graph);
  for (const GraphId id : module.graph_ids()) {
    for (const ValueId value : module[id].value_ids()) {
      const Shape& shape = module[id][value].fact.shape;
      std::set<Cause*> causes;
      if (!shape) causes.insert(&of_rank({id, value}));
      for (const Dim dim : shape.value_or(Dims{}))
        for_each_symbol(dim, [&](Symbol& symbol) { causes.insert(&of(symbol)); });
      for (Cause* cause : causes) ++cause->tensors;
    }
  }
}

void Causes::find_rank_roots(const Graph& graph) {
  std::vector<ValueId>& roots = rank_roots_.emplace_back();
  std::ranges::copy(graph.value_ids(), std::back_inserter(roots));
  for (const NodeId node : graph.schedule()) {
    const ValueId operand = unranked_operand(graph, graph[node]);
    for (const ValueId result : graph[node].results) {
      if (operand && result && graph[node].code != OpCode::CUSTOM)
        roots[result.index()] = roots[operand.index()];
    }
  }
}

std::vector<Cause> Causes::ranked() const {
  std::vector<Cause> all;
  std::ranges::copy_if(causes_ | std::views::values, std::back_inserter(all), &Cause::tensors);
  std::ranges::stable_sort(all, std::greater{}, &Cause::tensors);
  return all;
}

std::string Causes::reason(NodeRef ref, std::string_view lacks) const {
  using enum OpCode;
  const Node& node = module_[ref];
  if (findings_.from_file.contains(ref)) {
    return fmt::format("has no shape rule, and the file gives no {} for operands like these",
                       lacks);
  }
  switch (node.code) {
    case WHERE:
    case UNIQUE:
    case SKIP_GRAM:
    case SEGMENT_SUM: return "has an output size that depends on its input's values";
    case WHILE:
    case STABLEHLO_WHILE: return fmt::format("changes the {} between iterations", lacks);
    case IF:
    case STABLEHLO_CASE: return fmt::format("gives a {} that depends on the branch taken", lacks);
    case READ_VARIABLE: return fmt::format("reads a variable whose {} varies", lacks);
    case SQUEEZE: return "removes every axis of size 1, and a dynamic dimension may be 1";
    default: return fmt::format("takes its {} from run-time values", lacks);
  }
}

Cause& Causes::of_node(NodeRef ref, std::string_view lacks) {
  const auto [entry, is_new] = causes_.try_emplace(
      {.origin = Origin::loop, .graph = ref.graph.index(), .place = ref.node.index()});
  if (is_new) {
    const std::string why =
        lacks.empty() ? "computes a dimension that has no formula" : reason(ref, lacks);
    entry->second = {.value = {ref.graph, module_[ref].results[0]},
                     .node = ref.node,
                     .text = describe(module_, ref) + " " + why};
  }
  return entry->second;
}

Cause& Causes::of_rank(ValueRef value) {
  const ValueRef root = rank_root(value);
  if (const NodeId producer = module_[root].producer)
    return of_node({root.graph, producer}, "rank");
  const auto [entry, is_new] = causes_.try_emplace({.origin = Origin::result,
                                                    .graph = root.graph.index(),
                                                    .place = root.value.index(),
                                                    .slot = 1});
  if (is_new) {
    entry->second = {.value = root,
                     .text = fmt::format("{}{} {} is unranked", locate(module_, root.graph),
                                         module_[root].is_input ? "input" : "tensor",
                                         describe_port(module_, root))};
  }
  return entry->second;
}

Cause& Causes::of(const Symbol& any) {
  const Symbol& symbol = any.base == nullptr ? any : *any.base;
  const Site& site = symbol.site;
  const GraphId id(site.graph);
  const Graph& graph = module_[id];
  if (site.origin == Origin::loop || site.origin == Origin::loop_value)
    return of_node({id, NodeId(site.place)}, "size");
  const ValueRef value{id, ValueId(site.place)};
  if (const NodeId producer = graph[value.value].producer) {
    if (rank_root(value) != value) return of_rank(value);
    return of_node(
        {id, producer},
        symbol.is_value() && !findings_.from_file.contains({id, producer}) ? "" : "size");
  }
  const auto [entry, is_new] = causes_.try_emplace(site);
  if (is_new) {
    entry->second = {.value = value,
                     .symbol = symbol.name,
                     .text = fmt::format("{}{} is {} {} of {} {}", locate(module_, id), symbol.name,
                                         symbol.is_value() ? "element" : "axis", site.index,
                                         module_[value].is_input ? "input" : "tensor",
                                         describe_port(module_, value))};
  }
  return entry->second;
}

Explanation trace_sizes(const Module& module, const Findings& findings, ValueRef value) {
  const Shape& shape = module[value].fact.shape;
  if (is_static(shape)) return {};
  Causes causes(module, findings);
  if (!shape) return {.unranked = causes.of_rank(value)};
  Explanation explanation;
  for (const Dim dim : *shape) {
    std::vector<SymbolTrail>& trails = explanation.axes.emplace_back();
    for_each_symbol(dim, [&](const Symbol& symbol) {
      if (std::ranges::count(trails, symbol.dim, &SymbolTrail::symbol) > 0) return;
      trails.push_back({.symbol = symbol.dim,
                        .steps = steps_to(module[value.graph], {value.value, dim}, &symbol),
                        .cause = causes.of(symbol)});
    });
  }
  return explanation;
}

}  // namespace shaper
