#include "exporters/reports/sections.h"

#include <algorithm>

#include "exporters/reports/grouping.h"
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

/// Folded, the weights of one type with one reason share a row, which has the worst error.
Section quantized_section(const std::vector<QuantizedWeights>& all, bool folds) {
  const auto key = [&](const QuantizedWeights& each) {
    return std::tuple(each.type, each.reason, folds ? nullptr : &each);
  };
  Rows rows;
  for (const auto& alike : group_in_order(all, key)) {
    uint64_t bytes = 0;
    size_t layers = 0;
    std::optional<double> worst;
    for (const QuantizedWeights* each : alike) {
      bytes += each->bytes;
      layers += each->layers;
      if (each->decibels && (!worst || each->decibels < worst)) worst = each->decibels;
    }
    const QuantizedWeights& first = *alike[0];
    std::string which = alike.size() > 1 ? counted(layers, "layer") : first.layer;
    if (alike.size() == 1 && layers > 1) which += fmt::format(" and {} more", layers - 1);
    if (alike.size() > 1 && worst) which += ", with the decibels of the worst";
    rows.emplace_back(fmt::format("{:7} {:>10} {:>8}", name_of(first.type), spell_bytes(bytes),
                                  worst ? fmt::format("{:.1f} dB", *worst) : ""),
                      first.reason.empty() ? which : which + ": " + first.reason);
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
  if (findings.target) add(target_sections(module, *findings.target, coverage.is_brief));

  sections.push_back(quantized_section(findings.quantized, coverage.is_brief));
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
