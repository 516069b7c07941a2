#include <algorithm>

#include "exporters/reports/grouping.h"
#include "exporters/reports/sections.h"
#include "exporters/reports/spelling.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

/// What the target has against an operator.
struct Objection {
  NodeRef node;  ///< Only a subgraph, for an objection to the whole.
  std::string_view reason;
  double percent = 0;  ///< Of the model's time, where that is known.
};

/// `PAD #1 and 4 more`, or for several kinds `9 operators: PAD, MUL`.
std::string spell_places(const Module& module, const std::vector<const Objection*>& alike,
                         bool is_brief) {
  const NodeRef first = alike[0]->node;
  if (!first.node) return locate(module, first.graph) + "the model";
  if (!is_brief) return describe(module, first);
  std::vector<std::string> kinds;
  constexpr size_t most_kinds = 4;
  for (const Objection* each : alike) {
    const std::string kind = escaped(kind_of(module[each->node]));
    if (kinds.size() <= most_kinds && std::ranges::count(kinds, kind) == 0) kinds.push_back(kind);
  }
  if (kinds.size() > most_kinds) kinds.back() = "...";
  if (kinds.size() > 1)
    return fmt::format("{} operators: {}", alike.size(), fmt::join(kinds, ", "));
  return locate(module, first.graph) + label(module[first.graph], first.node) +
         (alike.size() > 1 ? fmt::format(" and {} more", alike.size() - 1) : "");
}

/// Folded, the operators with one reason share a row.
Rows objection_rows(const Module& module, const std::vector<Objection>& objections, bool folds) {
  const auto key = [&](const Objection& each) {
    return std::tuple(each.reason, folds && each.node.node ? nullptr : &each);
  };
  std::multimap<double, Rows::value_type, std::greater<>> by_time;
  for (const auto& alike : group_in_order(objections, key)) {
    double percent = 0;
    for (const Objection* each : alike) percent += each->percent;
    std::string why(alike[0]->reason);
    if (percent >= 1) why += fmt::format("; about {:.0f}% of the time", percent);
    by_time.emplace(percent, std::pair(spell_places(module, alike, folds), std::move(why)));
  }
  Rows rows;
  for (auto& [percent, row] : by_time) rows.push_back(std::move(row));
  return rows;
}

}  // namespace

Sections target_sections(const Module& module, const TargetFindings& target, bool folds) {
  using enum Section::Kind;
  Rows operators;
  if (target.name == "micro") {
    for (const std::string& name : target.operators) operators.emplace_back(escaped(name), "");
  }
  Sections sections{{"Operators to register", std::move(operators), list}};

  std::vector<Objection> refused;
  for (const bool falls_back : {false, true}) {
    for (const auto& obstacle : target.obstacles) {
      if (obstacle.falls_back == falls_back) refused.push_back({obstacle.node, obstacle.reason});
    }
  }
  const std::string title = "Operators that " + target.name + " does not take";
  sections.push_back(refused.empty()
                         ? Section{title, {{"none", ""}}, list}
                         : Section{title, objection_rows(module, refused, folds), sentences});
  if (!target.speed) return sections;

  std::vector<Objection> left;
  for (const auto& [node, reason, microseconds] : target.speed->undelegated)
    left.push_back({node, reason, 100 * microseconds / std::max(target.speed->microseconds, 1e-9)});
  sections.push_back(
      {"Operators that " + target.speed->delegate + " leaves to the reference kernels",
       objection_rows(module, left, folds), sentences});
  return sections;
}

}  // namespace shaper
