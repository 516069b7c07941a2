#include "compiler/cli/outcome.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "compiler/cli/text.h"

namespace shaper::cli {
namespace {

/// `; rewrites: fold_mul 2, fold_cast 1`, or nothing.
std::string list_firings(std::string_view title, const std::vector<Firings>& fired) {
  std::vector<std::string> items;
  for (const Firings& each : fired) items.push_back(fmt::format("{} {}", each.rewrite, each.count));
  return fired.empty() ? "" : fmt::format("; {}: {}", title, fmt::join(items, ", "));
}

}  // namespace

std::string describe_outcome(Model& model, const Summary& summary, const PipelineResult& result,
                             const std::string& prefix) {
  std::string text;
  for (const Question& question : model.questions()) {
    if (!question.is_assumed) continue;
    text += fmt::format("{}took {}={}: {}\n  {}\n", prefix, question.id, question.answer,
                        question.text, question.answers[0].meaning);
  }
  for (const auto* lines : {&result.notes, &result.quantized, &result.new_ports, &result.memory}) {
    for (const std::string& line : *lines) text += prefix + line + "\n";
  }
  text += fmt::format("{}{}: {} resolved, {} corrected, {} left dynamic", prefix,
                      counted(summary.tensors, "tensor"), summary.resolved, summary.corrected,
                      summary.dynamic);
  if (const size_t edits = model.size_edits().size(); edits > 0)
    text += "; " + counted(edits, "size edit");
  return text + list_firings("rewrites", result.fired) +
         list_firings("lowerings", result.lowerings) + "\n";
}

Objections describe_fit(const TargetFit& fit, const std::string& input, bool beside_summary) {
  const auto message = [&](const std::string& heading, std::span<const std::string> reasons,
                           size_t most_beside_summary) {
    if (reasons.empty()) return std::string();
    if (beside_summary) reasons = reasons.first(std::min(most_beside_summary, reasons.size()));
    std::string text = fmt::format("{}: {}\n", input, heading);
    for (const std::string& reason : reasons) text += "  " + reason + "\n";
    const std::string label = "warning: ";  // The longest that the console puts in front.
    return beside_summary ? wrapped(label + text, 4).substr(label.size()) : text;
  };
  const std::string refusal = fmt::format("it cannot run on {}, for {}", fit.target,
                                          counted(fit.obstacles.size(), "reason"));
  const std::string fallbacks =
      fmt::format("{} leaves {} to the CPU, and runs {}", fit.target,
                  counted(fit.left_to_cpu.size(), "operator"),
                  fit.partitions == 0 ? "nothing itself"
                                      : "the rest in " + counted(fit.partitions, "partition"));
  return {.refusal = message(refusal, fit.obstacles, 2),
          .fallbacks = message(fallbacks, fit.left_to_cpu, 0)};
}

}  // namespace shaper::cli
