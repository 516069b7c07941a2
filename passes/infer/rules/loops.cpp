// WHILE. Trips are followed one by one for as long as the condition is known and the budget lasts;
// from there on, the loop is known by its invariant.

#include <algorithm>
#include <map>

#include "passes/infer/algorithm.h"
#include "passes/infer/rule.h"
#include "passes/infer/rules/calls.h"
#include "passes/infer/rules/kernel_checks.h"
#include "passes/infer/rules/loop_invariant.h"

namespace shaper {
namespace {

/// The least value of each integer element of a loop's state, over all trips. The subgraphs get the
/// join of the trips, which alone would forget that a counter is never negative.
class LeastElements {
 public:
  void add(const Facts& state) {
    for (size_t slot = 0; slot < state.size(); ++slot) {
      const Fact& fact = state[slot];
      if (!fact.contents || !is_index_type(fact.type)) continue;
      for (size_t i = 0; i < fact.contents->size(); ++i) {
        const Range values = range((*fact.contents)[i].dim);
        // What may lie outside its type may have wrapped.
        const int64_t value = values.max <= limit_of(fact) ? values.min : Range::lowest;
        int64_t& least = least_.try_emplace({slot, i}, value).first->second;
        least = std::min(least, value);
      }
    }
  }

  /// Gives a bounded symbol to each element that the join left unknown, and that is never negative.
  void bound_arguments(Operation& loop) const {
    for (Call& call : loop.notes().calls) {
      for (const auto& [place, least] : least_) {
        const auto [slot, i] = place;
        Fact& fact = call.arguments[slot];
        if (least < 0 || !fact.contents || i >= fact.contents->size() ||
            !(*fact.contents)[i].dim.is_unknown())
          continue;
        Elements elements = *fact.contents;
        elements[i].dim =
            loop_symbol(loop, Origin::loop_value, slot, i, {.min = least, .max = limit_of(fact)});
        fact.contents = share(std::move(elements));
      }
    }
  }

 private:
  static int64_t limit_of(const Fact& fact) {
    return integer_range(fact.type).value_or(Range{}).max;
  }

  std::map<std::pair<size_t, size_t>, int64_t> least_;  ///< By slot and element.
};

}  // namespace

void Algorithm::visit(Op<ops::Loop>& op) {
  Rule& rule = op.rule();
  const std::vector<GraphId> callees = op.node().callees();
  const GraphId condition = callees[0];
  const GraphId body = callees[1];
  if (rule.module()[condition].outputs().size() != 1)
    fail<Contradiction>("its condition must have one output");
  Facts state = op.arguments();
  op.expect_results(state.size());
  note_call(op, body, state, false);

  LeastElements least;
  for (int64_t trips = 0;; ++trips) {
    note_call(op, condition, state);
    least.add(state);
    const Fact verdict = rule.call(condition, state)[0];
    if (trips == 0) {
      check_known_size(op, equal(element_count(verdict.shape), 1),
                       "its condition must give one element");
    }
    const Dim goes_on = only_element(verdict);
    if (goes_on == 0) {
      least.bound_arguments(op);
      return op.results(std::move(state));
    }
    if (!goes_on.is_number() || trips == rule.trip_limit()) break;
    note_call(op, body, state);
    state = rule.call(body, state);
    op.expect_results(state.size());
  }

  LoopInvariant invariant(op, body, std::move(state));
  // The invariant covers its own entry, and says more than a join with that would.
  if (!op.notes().calls[0].may_run) op.notes().calls.clear();
  note_call(op, body, invariant.state());
  note_call(op, condition, invariant.state());
  least.add(invariant.state());
  op.results(invariant.exit_state(condition));
  least.bound_arguments(op);
}

}  // namespace shaper
