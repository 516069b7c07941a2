#include "exporters/reports/symbol_origin.h"

#include "ir/support/diagnostics.h"

namespace shaper {

std::string describe_origin(const Module& module, const Symbol& symbol) {
  const Site& site = symbol.base == nullptr ? symbol.site : symbol.base->site;
  const GraphId id(site.graph);
  const Graph& graph = module[id];
  const std::string part = fmt::format("{} {}", symbol.is_value() ? "element" : "axis", site.index);
  if (site.origin == Origin::loop || site.origin == Origin::loop_value) {
    return fmt::format("{} operand {} {}, during the loop",
                       describe(module, NodeRef{id, NodeId(site.place)}), site.slot, part);
  }
  const ValueId value(site.place);
  if (const NodeId producer = graph[value].producer) {
    return fmt::format("{}{} result {} {}", locate(module, id), label(graph, producer),
                       describe(graph, value), part);
  }
  return fmt::format("{}{} {} {}", locate(module, id), graph[value].is_input ? "input" : "tensor",
                     describe(graph, value), part);
}

}  // namespace shaper
