#include "exporters/reports/summary_report.h"

#include <algorithm>

#include "exporters/reports/section_text.h"
#include "exporters/reports/spelling.h"

namespace shaper {

std::string summary_report(const Module& module, const Findings& findings, size_t lines) {
  // Of too many signatures, the first and the last stay: a language model's `decode` is either.
  constexpr size_t lines_of_entry_point = 7;
  const size_t most = std::max<size_t>(lines / lines_of_entry_point, 1);
  std::vector<GraphId> shown = entry_points(module);
  if (shown.size() > most) {
    if (most > 1) shown[most - 1] = shown.back();
    shown.resize(most);
  }
  return fit_on_screen(
      overview_sections(module, findings, {.entry_points = std::move(shown), .is_brief = true}),
      lines);
}

std::string full_report(const Module& module, const Findings& findings) {
  std::string text;
  for (const GraphId id : module.graph_ids()) {
    const Graph& graph = module[id];
    Rows rows;
    for (const NodeId node : graph.node_ids()) {
      rows.emplace_back(fmt::format("{} v{}", label(graph, node), graph[node].version),
                        spell_operation(graph, node));
    }
    text += as_table({locate(module, id) + "Operators", std::move(rows)});
  }
  for (const Section& section : overview_sections(module, findings, {entry_points(module)}))
    text += as_table(section);
  return text;
}

std::string causes_report(const Findings& findings) {
  constexpr size_t most = 20;
  return as_table(causes_section(findings), most);
}

}  // namespace shaper
