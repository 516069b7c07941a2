#include "exporters/reports/explanation.h"

#include <algorithm>

#include "exporters/reports/causes.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

/// Of a longer chain, the two ends are shown.
constexpr size_t longest_chain = 10;

/// A size or element that mentions the symbol being traced.
struct Link {
  ValueId value;
  Dim dim;
};

bool mentions(Dim dim, const Symbol* symbol) {
  return any_symbol(dim, [&](const Symbol& other) { return &other == symbol; });
}

/// Where a node got the symbol from; best is an operand that has the very same size.
std::optional<Link> step_back(const Graph& graph, const Link& link, const Symbol* symbol) {
  const NodeId producer = graph[link.value].producer;
  if (!producer) return std::nullopt;
  std::optional<Link> found;
  const auto consider = [&](const Link& candidate) {
    if (mentions(candidate.dim, symbol) &&
        (!found || (found->dim != link.dim && candidate.dim == link.dim)))
      found = candidate;
  };
  for (const ValueId operand : graph[producer].operands) {
    if (!operand) continue;
    const Fact& fact = graph[operand].fact;
    for (const Dim dim : fact.shape.value_or(Dims{})) consider({operand, dim});
    for (const Element& element : fact.contents ? *fact.contents : Elements{})
      consider({operand, element.dim});
  }
  return found;
}

/// A line for each operator that changes the size on its way, the last one first.
std::vector<std::string> chain(const Graph& graph, Link link, const Symbol* symbol) {
  std::vector<std::string> lines;
  while (const auto before = step_back(graph, link, symbol)) {
    if (before->dim != link.dim) {
      lines.push_back(fmt::format("{} makes {} from {}",
                                  describe(graph, graph[link.value].producer), to_string(link.dim),
                                  to_string(before->dim)));
    }
    link = *before;
  }
  if (lines.size() > longest_chain) {
    const size_t left_out = lines.size() - longest_chain + 1;
    const auto middle = lines.begin() + longest_chain / 2;
    *middle = fmt::format("({} more)", left_out);
    lines.erase(middle + 1, middle + static_cast<ptrdiff_t>(left_out));
  }
  return lines;
}

std::string explain_size(const Graph& graph, Causes& causes, ValueId value, Dim dim) {
  std::vector<const Symbol*> symbols;
  for_each_symbol(dim, [&](const Symbol& symbol) {
    if (std::ranges::count(symbols, &symbol) == 0) symbols.push_back(&symbol);
  });
  std::vector<std::string> lines;
  const auto add = [&](const std::string& line) {
    if (std::ranges::count(lines, line) == 0) lines.push_back(line);
  };
  for (const Symbol* symbol : symbols) {
    std::ranges::for_each(chain(graph, {value, dim}, symbol), add);
    const Cause& cause = causes.of(*symbol);
    add(cause.symbol.empty() ? fmt::format("{}: {}", to_string(symbol->dim), cause.text)
                             : cause.text);
  }
  return fmt::format("    {}\n", fmt::join(lines, "\n    "));
}

}  // namespace

std::string explain(const Module& module, const Findings& findings, ValueRef ref) {
  const Graph& graph = module[ref.graph];
  const Value& value = module[ref];
  std::string text = fmt::format("{}: {}{}\n", describe(module, ref), to_string(value.fact),
                                 value.producer ? ", from " + label(graph, value.producer) : "");
  if (is_static(value.fact.shape)) return text + "  every size is a number\n";
  Causes causes(module, findings);
  if (!value.fact.shape)
    return text + fmt::format("  its rank is unknown\n    {}\n", causes.of_rank(ref).text);
  for (size_t axis = 0; axis < value.fact.shape->size(); ++axis) {
    const Dim dim = (*value.fact.shape)[axis];
    if (!dim.is_number())
      text += fmt::format("  axis {} is {}\n{}", axis, to_string(dim),
                          explain_size(graph, causes, ref.value, dim));
  }
  return text;
}

}  // namespace shaper
