#include "passes/infer/call_memo.h"

#include <algorithm>

namespace shaper {
namespace {

/// A symbol keeps its name from one run of its graph to the next, but not its bounds, and formulas
/// simplify by those.
std::vector<Range> bounds_of_symbols(const Facts& facts) {
  std::vector<Range> bounds;
  const auto add = [&](Dim dim) {
    for_each_symbol(dim, [&](const Symbol& symbol) { bounds.push_back(symbol.bounds()); });
  };
  for (const Fact& fact : facts) {
    if (fact.shape) std::ranges::for_each(*fact.shape, add);
    if (fact.contents) std::ranges::for_each(*fact.contents, add, &Element::dim);
  }
  return bounds;
}

}  // namespace

const CallOutcome* CallMemo::find(GraphId graph, const Facts& arguments) const {
  const auto found = calls_.find(graph);
  if (found == calls_.end()) return nullptr;
  const Entry& last = found->second;
  return std::ranges::equal(last.arguments, arguments, &Fact::identical) &&
                 last.bounds == bounds_of_symbols(arguments)
             ? &last.outcome
             : nullptr;
}

const CallOutcome& CallMemo::remember(GraphId graph, const Facts& arguments, CallOutcome outcome) {
  Entry& entry = calls_[graph] = {.arguments = arguments,
                                  .bounds = bounds_of_symbols(arguments),
                                  .outcome = std::move(outcome)};
  return entry.outcome;
}

}  // namespace shaper
