#include "exporters/reports/summary_report.h"

#include <algorithm>

#include "exporters/reports/sections.h"
#include "exporters/reports/spelling.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

constexpr size_t widest_aligned = 40;

std::string as_lines(const Section& section) {
  const auto& [title, rows, most] = section;
  const size_t limit = std::min(most, rows.size());
  if (rows.empty()) return {};
  size_t width = 0;
  for (const auto& row : rows | std::views::take(limit)) {
    if (row.first.size() <= widest_aligned) width = std::max(width, row.first.size());
  }
  std::string text = fmt::format("{}\n", title);
  for (const auto& [left, right] : rows | std::views::take(limit)) {
    text += right.empty() ? fmt::format("  {}\n", left)
                          : fmt::format("  {:{}}  {}\n", left, width, right);
  }
  return rows.size() > limit ? text + fmt::format("  and {} more\n", rows.size() - limit) : text;
}

std::string operator_sections(const Module& module) {
  std::string text;
  for (const GraphId id : module.graph_ids()) {
    const Graph& graph = module[id];
    Rows rows;
    for (const NodeId node : graph.node_ids()) {
      rows.emplace_back(fmt::format("{} v{}", label(graph, node), graph[node].version),
                        spell_operation(graph, node));
    }
    text += as_lines({locate(module, id) + "Operators", std::move(rows)});
  }
  Rows kinds;
  for (const auto& [kind, count] : operator_counts(module))
    kinds.emplace_back(escaped(kind), std::to_string(count));
  return text + as_lines({"Operators by kind", std::move(kinds)});
}

}  // namespace

std::string causes_report(const Findings& findings) { return as_lines(causes_section(findings)); }

std::string summary_report(const Module& module, const Findings& findings) {
  std::string text = operator_sections(module);
  for (const Section& section : overview_sections(module, findings)) text += as_lines(section);
  return text;
}

}  // namespace shaper
