// The page is fixed, and all that comes from a model is JSON within it. Its script only ever sets
// that as text, so no name can become markup.

#include "exporters/reports/html_report.h"

#include <nlohmann/json.hpp>

#include "exporters/reports/html_page.h"
#include "exporters/reports/sections.h"
#include "exporters/reports/spelling.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

using PageData = nlohmann::json;

/// The text to show, and the number to sort by.
PageData amount_cell(Dim amount, int64_t example) {
  return PageData::array({spell_amount(amount), example});
}

PageData operator_row(const Graph& graph, NodeId id, const OperatorCost& cost) {
  const Node& node = graph[id];
  const ValueId result = node.results.empty() ? ValueId{} : node.results[0];
  return {
      {"index", id.index()},
      {"kind", escaped(kind_of(node))},
      {"name", result ? escaped(graph[result].name) : ""},
      {"shape", result ? to_string(graph[result].fact) : ""},
      {"macs", amount_cell(cost.macs, cost.example_macs)},
      {"weights", amount_cell(cost.weight_bytes, cost.weight_bytes.number().value_or(-1))},
      {"alive", amount_cell(cost.peak_bytes, cost.example_peak_bytes)},
  };
}

PageData chart_block(const Module& module, ValueRef value, uint32_t first, uint32_t last) {
  return {{"name", describe(module, value)},
          {"shape", to_string(module[value].fact)},
          {"first", first},
          {"last", last}};
}

/// `plan` is null if the tensors have no places.
PageData graph_data(const Module& module, GraphId id, const GraphCost& cost,
                    const MemoryPlan* plan) {
  const Graph& graph = module[id];
  PageData operators = PageData::array();
  for (const NodeId node : graph.schedule())
    operators.push_back(operator_row(graph, node, cost.operators[node.index()]));
  PageData blocks = PageData::array();
  PageData arena;
  if (plan != nullptr) {
    arena = {{"bytes", plan->bytes}, {"stored", plan->is_stored}};
    for (const MemoryBlock& block : plan->blocks) {
      blocks.push_back(chart_block(module, block.value, block.first, block.last));
      blocks.back().update({{"bytes", block.bytes}, {"offset", block.offset}});
    }
  } else {
    for (const LiveTensor& tensor : cost.tensors) {
      blocks.push_back(chart_block(module, {id, tensor.value}, tensor.first, tensor.last));
      blocks.back()["bytes"] = tensor.example_bytes;
    }
  }
  return {{"name", escaped(graph.name)},
          {"sizes", cost.example_sizes},
          {"arena", std::move(arena)},
          {"operators", std::move(operators)},
          {"blocks", std::move(blocks)}};
}

}  // namespace

std::string html_data(std::string_view name, const Module& module, const Findings& findings) {
  PageData sections = PageData::array();
  for (const Section& section : overview_sections(module, findings, {entry_points(module)})) {
    PageData rows = PageData::array();
    for (const auto& [left, right] : section.rows) rows.push_back(PageData::array({left, right}));
    if (!rows.empty()) sections.push_back({{"title", section.title}, {"rows", std::move(rows)}});
  }
  PageData graphs = PageData::array();
  for (const GraphId id : module.graph_ids()) {
    const MemoryPlan* plan = id.index() == 0 && findings.memory ? &*findings.memory : nullptr;
    graphs.push_back(graph_data(module, id, findings.cost.graphs[id.index()], plan));
  }
  const PageData model{
      {"name", escaped(name)}, {"sections", std::move(sections)}, {"graphs", std::move(graphs)}};
  return model.dump(-1, ' ', true, PageData::error_handler_t::replace);
}

std::string html_report(const std::vector<std::string>& models) {
  std::string page(html_before_data);
  // Only a `<` can end the script element early, and JSON has it only within strings.
  for (const char c : fmt::format("[{}]", fmt::join(models, ",\n")))
    c == '<' ? page += "\\u003c" : page += c;
  return page.append(html_after_data);
}

}  // namespace shaper
