#include <algorithm>

#include "exporters/reports/sections.h"
#include "exporters/reports/spelling.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

std::string spell_count(std::integral auto count) {
  return fmt::to_string(fmt::group_digits(count));
}

/// `, at seq=256`, for a list that formulas were ranked for.
std::string at_example(const GraphCost& cost) {
  return cost.example_sizes.empty() ? "" : ", at " + cost.example_sizes;
}

/// On a screen, a formula that would not fit a line gives way to its value at the example sizes.
constexpr size_t longest_total = 80;
constexpr size_t longest_ranked = 36;

std::string formula_or_example(std::string formula, int64_t example, size_t longest) {
  return formula.size() > longest && example >= 0 ? spell_count(example) : std::move(formula);
}

Rows total_rows(const GraphCost& cost, int64_t all_weight_bytes, bool is_brief) {
  const auto total = [&](const std::string& formula, int64_t example) {
    const std::string text =
        formula_or_example(formula, example, is_brief ? longest_total : SIZE_MAX);
    return text == formula ? text : text + at_example(cost);
  };
  std::string weights = spell_amount(cost.total.weight_bytes);
  if (cost.total.weight_bytes != all_weight_bytes)
    weights += fmt::format(" of the model's {}", spell_count(all_weight_bytes));
  const std::string peak = spell_peak(cost);
  Rows rows{{"multiply-accumulates", total(spell_amount(cost.total.macs), cost.total.example_macs)},
            {"weight bytes", std::move(weights)},
            {"peak bytes", total(peak, cost.total.example_peak_bytes)}};
  if (cost.peaks.size() > 1 && cost.peak && rows.back().second == peak)
    rows.emplace_back("", spell_count(cost.total.example_peak_bytes) + at_example(cost));
  return rows;
}

Rows most_expensive(const Graph& graph, const GraphCost& cost, size_t longest) {
  constexpr size_t most = 5;
  const auto macs = [&](NodeId node) { return cost.operators[node.index()].example_macs; };
  std::vector<NodeId> nodes = graph.schedule();
  std::erase_if(nodes, [&](NodeId node) { return macs(node) <= 0; });
  std::ranges::stable_sort(nodes, std::greater{}, macs);
  Rows rows;
  for (const NodeId node : nodes | std::views::take(most)) {
    std::string amount =
        formula_or_example(spell_amount(cost.operators[node.index()].macs), macs(node), longest);
    if (const auto total = static_cast<double>(cost.total.example_macs); total > 0)
      amount += fmt::format(" ({:.0f}%)", 100 * static_cast<double>(macs(node)) / total);
    rows.emplace_back(std::move(amount), spell_briefly(graph, node));
  }
  return rows;
}

Section tensors_at_peak(const Graph& graph, const GraphCost& cost, std::string_view of,
                        size_t longest) {
  const auto place = std::ranges::find(graph.schedule(), cost.peak) - graph.schedule().begin();
  std::vector<LiveTensor> alive;
  std::ranges::copy_if(cost.tensors, std::back_inserter(alive), [&](const LiveTensor& tensor) {
    return tensor.first <= place && place <= tensor.last;
  });
  std::ranges::stable_sort(alive, std::greater{}, &LiveTensor::example_bytes);
  Rows rows;
  for (const LiveTensor& tensor : alive) {
    rows.emplace_back(formula_or_example(spell_amount(tensor.bytes), tensor.example_bytes, longest),
                      fmt::format("{} {}", spell_briefly(graph, tensor.value),
                                  to_string(graph[tensor.value].fact)));
  }
  if (!graph[cost.peak].callees().empty()) {
    Dim called = cost.operators[cost.peak.index()].peak_bytes;
    for (const LiveTensor& tensor : alive) called = called - tensor.bytes;
    rows.emplace(rows.begin(), spell_amount(called), "in the subgraphs that it calls");
  }
  return {fmt::format("Bytes alive at the peak{}, in {}{}", of, label(graph, cost.peak),
                      at_example(cost)),
          std::move(rows), Section::Kind::detail};
}

Rows plan_rows(const MemoryPlan& plan) {
  Rows rows{{"tensors (the arena's head)", spell_count(plan.bytes) + " bytes"},
            {"lower bound in this order", spell_count(plan.lower_bound) + " bytes"},
            {"without the plan", spell_count(plan.unplanned_bytes) + " bytes"}};
  // Vela lets tensors overlap in ways that the bound does not know.
  if (plan.lower_bound > plan.bytes) rows.erase(rows.begin() + 1);
  if (const StripWork& strips = plan.strips; strips.added_operators > 0) {
    rows.emplace_back("strips add",
                      fmt::format("{}, and {} multiply-accumulates to the model's {}",
                                  counted(strips.added_operators, "operator"),
                                  spell_count(strips.added_macs), spell_count(strips.macs_before)));
  }
  return rows;
}

Rows arena_rows(const ArenaSizes& arena) {
  if (!arena.bytes) return {{"no figure", arena.why_unknown}};
  const auto row = [](MicroBuild build, uint64_t bytes) {
    return Rows::value_type(name_of(build), spell_count(bytes) + " bytes");
  };
  return {row(MicroBuild::host64, arena.bytes->host64), row(MicroBuild::arm32, arena.bytes->arm32),
          row(MicroBuild::cmsis_nn, arena.bytes->cmsis_nn),
          row(MicroBuild::cmsis_nn_any, arena.bytes->cmsis_nn_any)};
}

}  // namespace

Sections cost_sections(const Module& module, const Findings& findings, const Coverage& coverage) {
  const size_t longest = coverage.is_brief ? longest_ranked : SIZE_MAX;
  Sections sections;
  for (const GraphId id : coverage.entry_points) {
    const GraphCost& cost = findings.cost.graphs[id.index()];
    const std::string of = of_signature(module, id);
    sections.push_back(
        {"Cost" + of, total_rows(cost, findings.cost.weight_bytes, coverage.is_brief)});
    sections.push_back({"Most multiply-accumulates" + of + at_example(cost),
                        most_expensive(module[id], cost, longest), Section::Kind::detail});
    if (cost.peak) sections.push_back(tensors_at_peak(module[id], cost, of, longest));
  }
  if (findings.memory && findings.memory->is_stored)
    sections.push_back({"Memory plan", plan_rows(*findings.memory)});
  if (findings.arena) sections.push_back({"Whole arena", arena_rows(*findings.arena)});
  return sections;
}

}  // namespace shaper
