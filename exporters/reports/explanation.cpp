#include "exporters/reports/explanation.h"

#include <algorithm>

#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

/// Of a longer chain, the two ends are shown.
constexpr size_t longest_chain = 10;

std::vector<std::string> chain(const Graph& graph, const SymbolTrail& trail) {
  std::vector<std::string> lines;
  lines.reserve(trail.steps.size());
  for (const auto& [node, from, to] : trail.steps) {
    lines.push_back(
        fmt::format("{} makes {} from {}", describe(graph, node), to_string(to), to_string(from)));
  }
  if (lines.size() > longest_chain) {
    const size_t left_out = lines.size() - longest_chain + 1;
    const auto middle = lines.begin() + longest_chain / 2;
    *middle = fmt::format("({} more)", left_out);
    lines.erase(middle + 1, middle + static_cast<ptrdiff_t>(left_out));
  }
  return lines;
}

std::string explain_size(const Graph& graph, const std::vector<SymbolTrail>& trails) {
  std::vector<std::string> lines;
  const auto add = [&](const std::string& line) {
    if (std::ranges::count(lines, line) == 0) lines.push_back(line);
  };
  for (const SymbolTrail& trail : trails) {
    std::ranges::for_each(chain(graph, trail), add);
    const Cause& cause = trail.cause;
    add(cause.symbol.empty() ? fmt::format("{}: {}", to_string(trail.symbol), cause.text)
                             : cause.text);
  }
  return fmt::format("    {}\n", fmt::join(lines, "\n    "));
}

}  // namespace

std::string explain(const Module& module, ValueRef ref, const Explanation& explanation) {
  const Graph& graph = module[ref.graph];
  const Value& value = module[ref];
  std::string text = fmt::format("{}: {}{}\n", describe(module, ref), to_string(value.fact),
                                 value.producer ? ", from " + label(graph, value.producer) : "");
  if (is_static(value.fact.shape)) return text + "  every dimension is static\n";
  if (explanation.unranked)
    return text + fmt::format("  its rank is unknown\n    {}\n", explanation.unranked->text);
  for (size_t axis = 0; axis < explanation.axes.size(); ++axis) {
    const Dim dim = (*value.fact.shape)[axis];
    if (!dim.is_number())
      text += fmt::format("  axis {} is {}\n{}", axis, to_string(dim),
                          explain_size(graph, explanation.axes[axis]));
  }
  return text;
}

}  // namespace shaper
