// What a Model tells in words: reports, explanations and differences.

#include <filesystem>

#include "compiler/bundles/bundle.h"
#include "compiler/queries/metadata.h"
#include "compiler/session.h"
#include "exporters/reports/diff_report.h"
#include "exporters/reports/dot_report.h"
#include "exporters/reports/explanation.h"
#include "exporters/reports/html_report.h"
#include "exporters/reports/json_report.h"
#include "exporters/reports/summary_report.h"
#include "ir/lookup.h"
#include "ir/support/columns.h"
#include "passes/analysis/causes.h"
#include "passes/analysis/comparison.h"
#include "passes/analysis/cost.h"
#include "passes/analysis/stored_changes.h"
#include "passes/target/speed/estimate.h"

namespace shaper {

std::string Model::report(ReportKind kind, size_t lines) {
  const auto report_on = [&](Session& session, std::string_view name) {
    return session.ask([&](const Module& module) {
      session.listener().begin("reporting");
      Findings findings = session.infer().findings();
      findings.target = session.target_findings();
      if (findings.target) findings.target->speed = speed::survey(module, *session.target);
      findings.metadata = metadata_findings(module);
      findings.size_edits = session.size_edits;
      findings.questions = session.questions;
      findings.quantized = session.quantized;
      if (kind != ReportKind::json) findings.causes = Causes(module, findings).ranked();
      if (kind == ReportKind::summary || kind == ReportKind::full || kind == ReportKind::html)
        findings.corrections = list_corrections(module);
      if (kind != ReportKind::dot && kind != ReportKind::causes) {
        findings.cost = cost_of(module);
        findings.arena = session.arena_findings();
        findings.memory = session.memory_findings(kind != ReportKind::html);
      }
      switch (kind) {
        case ReportKind::dot: return dot_report(module, findings);
        case ReportKind::summary: return summary_report(module, findings, lines);
        case ReportKind::full: return full_report(module, findings);
        case ReportKind::causes: return causes_report(findings);
        case ReportKind::html: return html_data(name, module, findings);
        case ReportKind::json: break;
      }
      return json_report(module, findings);
    });
  };
  if (kind != ReportKind::html) return report_on(*session_, "");
  if (!bundle_) {
    const std::string name = std::filesystem::path(session_->path()).filename();
    return html_report({report_on(*session_, name)});
  }
  std::vector<std::string> models;
  for (const Bundle::Member& member : bundle_->members())
    models.push_back(report_on(*member.model.session_, member.name));
  return html_report(models);
}

std::string wrapped(std::string_view text, size_t indent) {
  std::string lines;
  for (const auto line : text | std::views::split('\n'))
    lines += fmt::format("{}\n", fmt::join(wrap_line({line.begin(), line.end()}, indent), "\n"));
  if (!lines.empty()) lines.pop_back();
  return lines;
}

std::string Model::explain(std::string_view tensor) {
  return session_->ask([&](const Module& module) {
    const ValueRef value = find_tensor(module, session_->entry, tensor);
    return shaper::explain(module, value, trace_sizes(module, session_->infer().findings(), value));
  });
}

std::vector<std::string> Model::diff(Model& other) {
  if (bundle_ && other.bundle_) return bundle_->diff(*other.bundle_);
  const auto is_several = [](const Model& model) {
    return model.bundled_models().size() > 1 && !model.bundle_->has_selection();
  };
  if (is_several(*this) || is_several(other))
    return {"only one of the two is a bundle of several models"};
  return other.session_->ask([&](const Module& theirs) {
    return session_->ask([&](const Module& ours) {
      return diff_report(ours, theirs, compare_modules(ours, theirs));
    });
  });
}

}  // namespace shaper
