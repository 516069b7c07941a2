#include "exporters/reports/spelling.h"

#include "exporters/text/fields.h"
#include "ir/support/columns.h"
#include "ir/support/diagnostics.h"
#include "ir/tensor/quantization.h"

namespace shaper {
namespace {

constexpr size_t longest_brief_name = 56;

std::string quote_end(std::string_view name) {
  if (name.size() <= longest_brief_name) return quote(name);
  const size_t start = start_of_character(name, name.size() - longest_brief_name + 3);
  return quote(fmt::format("...{}", name.substr(start)));
}

/// A long name is given only where its tensor is made.
std::string spell_operand(const Graph& graph, ValueId id) {
  if (!id) return "_";
  return graph[id].name.size() > longest_brief_name ? fmt::format("#{}", id.index())
                                                    : describe(graph, id);
}

std::string spell_result(const Graph& graph, ValueId id) {
  return id ? spell_briefly(graph, id) + " " + to_string(graph[id].fact) : "_";
}

std::string spell_tensors(const Graph& graph, const ValueIds& ids, auto spell) {
  std::vector<std::string> names;
  for (const ValueId id : ids) names.push_back(spell(graph, id));
  return fmt::to_string(fmt::join(names, ", "));
}

}  // namespace

std::string spell_encoding(const Value& value) {
  std::string text = to_string(value.fact);
  if (!value.is_quantized()) return text;
  const Quantization quantization(value);
  const std::vector<int64_t> zero_points = quantization.zero_points();
  if (quantization.has_one_scale_and_zero())
    return fmt::format("{} scale={} zero_point={}", text, quantization.scales()[0], zero_points[0]);
  if (!quantization.is_per_axis()) return text + " quantised";
  return fmt::format("{} with scales along axis {}", text, quantization.axis());
}

std::string spell_options(const Node& node) {
  const std::vector<std::string> fields = text::spell_fields(node.options);
  return fields.empty() ? "" : text::in_braces(fields);
}

std::string spell_operation(const Graph& graph, NodeId node) {
  const std::string options = spell_options(graph[node]);
  return fmt::format("{} -> {}{}{}", spell_tensors(graph, graph[node].operands, spell_operand),
                     spell_tensors(graph, graph[node].results, spell_result),
                     options.empty() ? "" : " ", options);
}

std::string spell_briefly(const Graph& graph, NodeId node) {
  const ValueIds& results = graph[node].results;
  if (results.empty() || !results[0] || graph[results[0]].name.empty()) return label(graph, node);
  return label(graph, node) + " " + quote_end(graph[results[0]].name);
}

std::string spell_briefly(const Graph& graph, ValueId value) {
  const std::string_view name = graph[value].name;
  if (name.size() <= longest_brief_name) return describe(graph, value);
  return fmt::format("#{} {}", value.index(), quote_end(name));
}

std::string spell_amount(Dim amount) {
  if (amount.is_unknown()) return "unknown";
  return amount.is_number() ? fmt::to_string(fmt::group_digits(amount.offset()))
                            : to_string(amount);
}

std::string spell_peak(const GraphCost& cost) {
  if (cost.peaks.size() == 1) return spell_amount(cost.peaks[0]);
  std::vector<std::string> peaks;
  for (const Dim peak : cost.peaks) peaks.push_back(to_string(peak));
  return fmt::format("max({})", fmt::join(peaks, ","));
}

std::map<std::string, size_t> operator_counts(const Module& module) {
  std::map<std::string, size_t> counts;
  for (const Graph& graph : module.graphs) {
    for (const Node& node : graph.nodes()) ++counts[std::string(kind_of(node))];
  }
  return counts;
}

}  // namespace shaper
