#include <algorithm>

#include "exporters/reports/grouping.h"
#include "exporters/reports/sections.h"
#include "exporters/reports/spelling.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

/// Up to this many ports of a subgraph are told apart, whatever their names.
constexpr size_t most_unfolded_ports = 8;

/// `kv_cache_k_*` for `kv_cache_k_12`.
std::string numbers_as_stars(std::string_view name) {
  std::string glob;
  for (const char c : name) {
    const bool is_digit = c >= '0' && c <= '9';
    if (!is_digit || !glob.ends_with('*')) glob += is_digit ? '*' : c;
  }
  return glob;
}

/// Those that differ only in the numbers in their names become one row.
Rows fold_ports(const Rows& ports) {
  Rows rows;
  const auto glob_and_encoding = [](const auto& port) {
    return std::pair(numbers_as_stars(port.first), port.second);
  };
  for (const auto& alike : group_in_order(ports, glob_and_encoding)) {
    rows.push_back(alike.size() == 1 ? *alike[0] : glob_and_encoding(*alike[0]));
    if (alike.size() > 1) rows.back().first += fmt::format(" ({})", alike.size());
  }
  return rows;
}

Rows port_rows(const Module& module, GraphId id, const std::vector<ValueId>& values, bool folds) {
  Rows rows;
  for (const ValueId value : values) {
    const std::string_view name = module.directory().port_name({id, value});
    rows.emplace_back(name.empty() || name.size() > longest_quoted_name
                          ? describe(module[id], value)
                          : escaped(name),
                      spell_encoding(module[id][value]));
  }
  return folds ? fold_ports(rows) : rows;
}

}  // namespace

std::vector<GraphId> entry_points(const Module& module) {
  std::vector<GraphId> ids;
  for (const GraphId id : module.graph_ids()) {
    if (id.index() == 0 || !module.directory().signatures(id).empty()) ids.push_back(id);
  }
  return ids;
}

std::string of_signature(const Module& module, GraphId id) {
  const auto signatures = module.directory().signatures(id);
  const bool names_it = !signatures.empty() && module.signatures.size() > 1;
  return names_it ? " of " + quote(signatures[0]->key) : "";
}

Sections port_sections(const Module& module, const Coverage& coverage) {
  Sections sections;
  for (const GraphId id : coverage.entry_points) {
    const Graph& graph = module[id];
    const std::string of = of_signature(module, id);
    const bool folds =
        coverage.is_brief && graph.inputs().size() + graph.outputs().size() > most_unfolded_ports;
    sections.push_back({"Inputs" + of, port_rows(module, id, graph.inputs(), folds)});
    sections.push_back({"Outputs" + of, port_rows(module, id, graph.outputs(), folds)});
  }
  Rows others;
  for (const Signature& signature : module.signatures) {
    if (!std::ranges::binary_search(coverage.entry_points, signature.graph))
      others.emplace_back(escaped(signature.key), "");
  }
  sections.push_back({"Other signatures", std::move(others), Section::Kind::list});
  return sections;
}

}  // namespace shaper
