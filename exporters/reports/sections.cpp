#include "exporters/reports/sections.h"

#include <algorithm>

#include "exporters/reports/spelling.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

constexpr size_t most_rows = 20;

Section ports(const Module& module, GraphId id, std::string title,
              const std::vector<ValueId>& values) {
  Rows rows;
  for (const ValueId value : values) {
    const std::string_view name = module.directory().port_name({id, value});
    rows.emplace_back(name.empty() || name.size() > longest_quoted_name
                          ? describe(module[id], value)
                          : escaped(name),
                      spell_encoding(module[id][value]));
  }
  return {std::move(title), std::move(rows)};
}

void add_requirements(const Module& module, const Requirements& all, Sections& sections) {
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
  sections.push_back({"Requirements on input dimensions", std::move(on_sizes)});
  sections.push_back({"Requirements on run-time data", std::move(on_data), most_rows});
}

void add_target(const Module& module, const TargetFindings& target, Sections& sections) {
  Rows obstacles;
  for (const TargetFindings::Obstacle& obstacle : target.obstacles)
    obstacles.emplace_back(describe(module, obstacle.node), obstacle.reason);
  Rows operators;
  if (target.name == "micro") {
    for (const std::string& name : target.operators) operators.emplace_back(escaped(name), "");
  }
  sections.push_back({"Operators to register", std::move(operators)});
  sections.push_back({"Operators that " + target.name + " does not take", std::move(obstacles)});
  if (!target.speed) return;
  Rows left;
  for (const auto& [node, reason, microseconds] : target.speed->undelegated) {
    const double percent = 100 * microseconds / std::max(target.speed->microseconds, 1e-9);
    left.emplace_back(
        describe(module, node),
        percent < 1 ? reason : fmt::format("{}; about {:.0f}% of the time", reason, percent));
  }
  sections.push_back(
      {"Operators that " + target.speed->delegate + " leaves to the reference kernels",
       std::move(left), most_rows});
}

Section quantized_section(const std::vector<QuantizedWeights>& all) {
  Rows rows;
  for (const QuantizedWeights& each : all) {
    const std::string error = each.decibels ? fmt::format("{:.1f} dB", *each.decibels) : "";
    rows.emplace_back(
        fmt::format("{:7} {:>10} {:>8}", name_of(each.type), spell_bytes(each.bytes), error),
        fmt::format("{}{}{}", each.layer,
                    each.layers > 1 ? fmt::format(" and {} more", each.layers - 1) : "",
                    each.reason.empty() ? "" : ": " + each.reason));
  }
  return {"Quantised layers", std::move(rows)};
}

}  // namespace

std::string of_signature(const Module& module, GraphId id) {
  const auto signatures = module.directory().signatures(id);
  const bool names_it = !signatures.empty() && module.signatures.size() > 1;
  return names_it ? " of " + quote(signatures[0]->key) : "";
}

Section causes_section(const Findings& findings) {
  Rows rows;
  for (const Cause& cause : findings.causes)
    rows.emplace_back(counted(cause.tensors, "tensor"), cause.text);
  return {"Causes of dynamic tensors", std::move(rows), most_rows};
}

Sections overview_sections(const Module& module, const Findings& findings) {
  Sections sections;
  for (const GraphId id : module.graph_ids()) {
    if (!is_entry_point(module, id)) continue;
    const std::string of = of_signature(module, id);
    sections.push_back(ports(module, id, "Inputs" + of, module[id].inputs()));
    sections.push_back(ports(module, id, "Outputs" + of, module[id].outputs()));
  }
  std::ranges::move(metadata_sections(findings.metadata), std::back_inserter(sections));
  add_requirements(module, findings.requirements, sections);
  sections.push_back(causes_section(findings));
  std::ranges::move(cost_sections(module, findings), std::back_inserter(sections));
  if (findings.target) add_target(module, *findings.target, sections);

  sections.push_back(quantized_section(findings.quantized));
  Rows edits;
  for (const SizeEdit& edit : findings.size_edits) edits.emplace_back(to_string(edit), "");
  sections.push_back({"Size edits", std::move(edits)});
  Rows answers;
  for (const SizeQuestion& question : findings.questions) {
    answers.emplace_back(
        fmt::format("{}={}: {}: {}", question.id, question.answer, question.where, question.text),
        "");
  }
  sections.push_back({"Answers", std::move(answers)});
  Rows corrected;
  for (const std::string& line : findings.corrections) corrected.emplace_back(line, "");
  constexpr size_t most_after_resize = 5;
  sections.push_back({"Stored shapes that were corrected", std::move(corrected),
                      findings.resized ? most_after_resize : most_rows});
  return sections;
}

}  // namespace shaper
