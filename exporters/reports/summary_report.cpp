#include "exporters/reports/summary_report.h"

#include <algorithm>

#include "exporters/reports/spelling.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

constexpr size_t most_rows = 20;
constexpr size_t widest_aligned = 40;

using Rows = std::vector<std::pair<std::string, std::string>>;

std::string section(std::string_view title, const Rows& rows, size_t limit = most_rows) {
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

std::string ports(const Module& module, GraphId id, std::string_view title,
                  const std::vector<ValueId>& values) {
  Rows rows;
  for (const ValueId value : values) {
    const std::string_view name = module.directory().port_name({id, value});
    rows.emplace_back(name.empty() || name.size() > longest_quoted_name
                          ? describe(module[id], value)
                          : escaped(name),
                      spell_encoding(module[id][value]));
  }
  return section(title, rows, rows.size());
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
    text += section(locate(module, id) + "Operators", rows, rows.size());
  }
  Rows kinds;
  for (const auto& [kind, count] : operator_counts(module))
    kinds.emplace_back(escaped(kind), std::to_string(count));
  return text + section("Operators by kind", kinds, kinds.size());
}

std::string interfaces(const Module& module) {
  std::string text;
  for (const GraphId id : module.graph_ids()) {
    const auto signatures = module.directory().signatures(id);
    if (id.index() != 0 && signatures.empty()) continue;
    const bool names_it = !signatures.empty() && module.signatures.size() > 1;
    const std::string of = names_it ? " of " + quote(signatures[0]->key) : "";
    text += ports(module, id, "Inputs" + of, module[id].inputs()) +
            ports(module, id, "Outputs" + of, module[id].outputs());
  }
  return text;
}

std::string requirements(const Module& module, const Requirements& all) {
  Rows on_sizes;
  Rows on_data;
  for (const auto& [condition, node] : all) {
    const bool by_sizes =
        follows_from_input_sizes(condition.left) && follows_from_input_sizes(condition.right);
    (by_sizes ? on_sizes : on_data)
        .emplace_back(to_string(condition), node.node
                                                ? describe(module, node)
                                                : locate(module, scope_of(condition)) + "assumed");
  }
  if (on_sizes.empty()) on_sizes.emplace_back("none", "");
  return section("Requirements on input sizes", on_sizes, on_sizes.size()) +
         section("Requirements on run-time data", on_data);
}

}  // namespace

std::string causes_report(const Findings& findings) {
  Rows rows;
  for (const Cause& cause : findings.causes)
    rows.emplace_back(counted(cause.tensors, "tensor"), cause.text);
  return section("Causes of dynamic tensors", rows);
}

namespace {

std::string target_sections(const Module& module, const TargetFindings& target) {
  Rows obstacles;
  for (const TargetFindings::Obstacle& obstacle : target.obstacles)
    obstacles.emplace_back(describe(module, obstacle.node), obstacle.reason);
  Rows operators;
  if (target.name == "micro") {
    for (const std::string& name : target.operators) operators.emplace_back(escaped(name), "");
  }
  return section("Operators to register", operators, operators.size()) +
         section("Operators that " + target.name + " does not take", obstacles, obstacles.size());
}

}  // namespace

std::string summary_report(const Module& module, const Findings& findings) {
  Rows corrected;
  for (const std::string& line : findings.corrections) corrected.emplace_back(line, "");
  Rows edits;
  for (const SizeEdit& edit : findings.size_edits) edits.emplace_back(to_string(edit), "");
  constexpr size_t most_after_resize = 5;
  return operator_sections(module) + interfaces(module) +
         requirements(module, findings.requirements) + causes_report(findings) +
         (findings.target ? target_sections(module, *findings.target) : "") +
         section("Size edits", edits, edits.size()) +
         section("Stored shapes that were corrected", corrected,
                 findings.resized ? most_after_resize : most_rows);
}

}  // namespace shaper
