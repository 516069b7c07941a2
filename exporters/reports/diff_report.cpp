#include "exporters/reports/diff_report.h"

#include "exporters/reports/spelling.h"
#include "ir/lookup.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

using DifferenceKind = Difference::Kind;

constexpr size_t most_lines_on_topic = 5;
constexpr std::array diff_topics{"interface", "operators", "shapes", "weights"};

size_t topic_of(DifferenceKind kind) {
  if (kind <= DifferenceKind::port) return 0;
  if (kind <= DifferenceKind::wiring) return 1;
  return kind == DifferenceKind::tensor ? 2 : 3;
}

std::string spell_signatures(const Module& module) {
  std::vector<std::string> all;
  for (const Signature& signature : module.signatures) {
    const auto names = [](const std::vector<Signature::Port>& ports) {
      std::vector<std::string> list;
      for (const Signature::Port& port : ports) list.push_back(escaped(port.name));
      return fmt::to_string(fmt::join(list, ", "));
    };
    all.push_back(fmt::format("{}({}: {})", escaped(signature.key), names(signature.inputs),
                              names(signature.outputs)));
  }
  return all.empty() ? "none" : fmt::to_string(fmt::join(all, ", "));
}

/// What one model has where the two differ.
std::string side_of(const Module& module, const Difference& difference, size_t side) {
  const Graph& graph = module[difference.graph];
  const NodeId node = difference.nodes.at(side);
  const ValueId value = difference.values.at(side);
  switch (difference.kind) {
    case DifferenceKind::subgraphs: return counted(module.graphs.size(), "subgraph");
    case DifferenceKind::signatures: return "signatures " + spell_signatures(module);
    case DifferenceKind::inputs: return counted(graph.inputs().size(), "input");
    case DifferenceKind::outputs: return counted(graph.outputs().size(), "output");
    case DifferenceKind::lone_operator: return node ? describe(graph, node) : "none";
    case DifferenceKind::version:
      return fmt::format("{} v{}", label(graph, node), graph[node].version);
    case DifferenceKind::options:
      return label(graph, node) + " " +
             (graph[node].code == OpCode::CUSTOM ? "custom options" : spell_options(graph[node]));
    case DifferenceKind::wiring:
      return fmt::format("{} {}", node ? label(graph, node) + " reads" : "returns",
                         value ? describe(graph, value) : "nothing");
    default:
      return describe_port(module, {difference.graph, value}) + " " + spell_encoding(graph[value]);
  }
}

std::string diff_line(const Module& first, const Module& second, const Difference& difference) {
  const std::string place = locate(first, difference.graph);
  const std::string before = side_of(first, difference, 0);
  if (difference.kind == DifferenceKind::data) {
    return fmt::format(
        "{}{} has other values{}", place, before,
        difference.largest > 0 ? fmt::format(", by up to {}", difference.largest) : "");
  }
  const std::string after = side_of(second, difference, 1);
  return place + before + (before == after ? " differ in detail" : " -> " + after);
}

std::vector<std::string> changed_counts(const Module& first, const Module& second) {
  std::map<std::string, std::array<size_t, 2>> counts;
  for (const auto& [kind, count] : operator_counts(first)) counts[kind][0] = count;
  for (const auto& [kind, count] : operator_counts(second)) counts[kind][1] = count;
  std::vector<std::string> changes;
  for (const auto& [kind, count] : counts) {
    if (count[0] != count[1])
      changes.push_back(fmt::format("{} {} -> {}", escaped(kind), count[0], count[1]));
  }
  return changes;
}

}  // namespace

std::vector<std::string> diff_report(const Module& first, const Module& second,
                                     const std::vector<Difference>& differences) {
  std::vector<std::string> lines;
  if (const auto changes = changed_counts(first, second); !changes.empty())
    lines.push_back(fmt::format("counts: {}", fmt::join(changes, ", ")));
  for (size_t topic = 0; topic < diff_topics.size(); ++topic) {
    size_t count = 0;
    for (const Difference& each : differences) {
      if (topic_of(each.kind) == topic && ++count <= most_lines_on_topic)
        lines.push_back(
            fmt::format("{}: {}", diff_topics.at(topic), diff_line(first, second, each)));
    }
    if (count > most_lines_on_topic)
      lines.push_back(
          fmt::format("{}: and {} more", diff_topics.at(topic), count - most_lines_on_topic));
  }
  return lines;
}

}  // namespace shaper
