#include "exporters/reports/sections.h"

#include <algorithm>
#include <cmath>

#include "exporters/reports/spelling.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

using Kind = Section::Kind;

void add_dynamic_sizes(const Module& module, const Findings& findings, Sections& sections) {
  if (findings.causes.empty() && findings.requirements.empty()) {
    sections.push_back({"Dynamic tensors", {{"none", ""}}, Kind::list});
    return;
  }
  Rows on_sizes;
  Rows on_data;
  for (const auto& [condition, node] : findings.requirements) {
    const bool by_sizes =
        follows_from_input_sizes(condition.left) && follows_from_input_sizes(condition.right);
    (by_sizes ? on_sizes : on_data)
        .emplace_back(to_string(condition), node.node
                                                ? locate(module, node.graph) +
                                                      spell_briefly(module[node.graph], node.node)
                                                : locate(module, scope_of(condition)) + "assumed");
  }
  if (on_sizes.empty()) on_sizes.emplace_back("none", "");
  sections.push_back({"Requirements on input dimensions", std::move(on_sizes), Kind::sentences});
  sections.push_back({"Requirements on run-time data", std::move(on_data), Kind::sentences});
  sections.push_back(causes_section(findings));
}

Section kinds_section(const Module& module) {
  std::multimap<size_t, std::string, std::greater<>> by_count;
  for (const auto& [kind, count] : operator_counts(module)) by_count.emplace(count, kind);
  Rows rows;
  for (const auto& [count, kind] : by_count)
    rows.emplace_back(escaped(kind), std::to_string(count));
  return {"Operators by kind", std::move(rows), Kind::list};
}

/// Where not all may be shown, those that were left come first, and then those with most error.
Section quantized_section(std::vector<QuantizedWeights> all, bool worst_first) {
  if (worst_first) {
    std::ranges::stable_sort(all, {}, [](const QuantizedWeights& each) {
      return std::pair(each.reason.empty(), each.decibels.value_or(HUGE_VAL));
    });
  }
  Rows rows;
  for (const QuantizedWeights& each : all) {
    const std::string error = each.decibels ? fmt::format("{:.1f} dB", *each.decibels) : "";
    rows.emplace_back(
        fmt::format("{:7} {:>10} {:>8}", name_of(each.type), spell_bytes(each.bytes), error),
        fmt::format("{}{}{}", each.layer,
                    each.layers > 1 ? fmt::format(" and {} more", each.layers - 1) : "",
                    each.reason.empty() ? "" : ": " + each.reason));
  }
  return {"Quantised layers", std::move(rows), Kind::sentences};
}

}  // namespace

Section causes_section(const Findings& findings) {
  Rows rows;
  for (const Cause& cause : findings.causes)
    rows.emplace_back(counted(cause.tensors, "tensor"), cause.text);
  return {"Causes of dynamic tensors", std::move(rows), Kind::sentences};
}

Sections overview_sections(const Module& module, const Findings& findings,
                           const Coverage& coverage) {
  Sections sections = port_sections(module, coverage);
  const auto add = [&](Sections more) { std::ranges::move(more, std::back_inserter(sections)); };
  add(metadata_sections(findings.metadata));
  add_dynamic_sizes(module, findings, sections);
  sections.push_back(kinds_section(module));
  add(cost_sections(module, findings, coverage));
  if (findings.target) add(target_sections(module, *findings.target, coverage.folds));

  sections.push_back(quantized_section(findings.quantized, coverage.folds));
  Rows edits;
  for (const SizeEdit& edit : findings.size_edits) edits.emplace_back(to_string(edit), "");
  sections.push_back({"Size edits", std::move(edits), Kind::sentences});
  Rows answers;
  for (const SizeQuestion& question : findings.questions) {
    answers.emplace_back(
        fmt::format("{}={}: {}: {}", question.id, question.answer, question.where, question.text),
        "");
  }
  sections.push_back({"Answers", std::move(answers), Kind::sentences});
  Rows corrected;
  for (const std::string& line : findings.corrections) corrected.emplace_back(line, "");
  // After a resize they are to be expected.
  sections.push_back({"Stored shapes that were corrected", std::move(corrected),
                      findings.resized ? Kind::detail : Kind::sentences});
  return sections;
}

}  // namespace shaper
