// WHILE. Trips are followed one by one for as long as the condition is known and the budget lasts;
// from there on, the loop is known by its invariant.

#include "passes/infer/algorithm.h"
#include "passes/infer/rule.h"
#include "passes/infer/rules/calls.h"
#include "passes/infer/rules/loop_invariant.h"

namespace shaper {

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

  for (int64_t trips = 0;; ++trips) {
    note_call(op, condition, state);
    const Dim goes_on = only_element(rule.call(condition, state)[0]);
    if (goes_on == 0) return op.results(std::move(state));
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
  op.results(invariant.exit_state(condition));
}

}  // namespace shaper
