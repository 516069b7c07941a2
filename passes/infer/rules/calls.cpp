// Operators that run a subgraph once: calls and branches.

#include "passes/infer/rules/calls.h"

#include <algorithm>

#include "passes/infer/algorithm.h"
#include "passes/infer/rule.h"
#include "passes/infer/rules/kernel_checks.h"

namespace shaper {

using namespace ops;

void note_call(Operation& op, GraphId graph, const Facts& arguments, bool may_run) {
  const size_t taken = op.rule().module()[graph].inputs().size();
  if (taken != arguments.size()) {
    fail<Contradiction>("it passes {} to subgraph {}, which takes {}",
                        counted(arguments.size(), "tensor"), graph.index(), taken);
  }
  const Call call{.graph = graph, .arguments = arguments, .may_run = may_run};
  std::vector<Call>& calls = op.notes().calls;
  // A loop alternates between two graphs; later joins catch any other repeat.
  const auto recent = std::span(calls).last(std::min<size_t>(calls.size(), 2));
  const auto known = std::ranges::find(recent, graph, &Call::graph);
  if (known != recent.end()) return known->absorb(call);
  calls.push_back(call);
}

Dim only_element(const Fact& fact) {
  const bool is_integer = fact.contents && fact.contents->size() == 1 && integer_range(fact.type);
  return is_integer ? fact.contents->front().dim : Dim::unknown();
}

namespace {

/// A call that happens whenever the node runs, so that its needs are the node's.
void call_directly(Operation& op, GraphId graph, const Facts& arguments) {
  note_call(op, graph, arguments);
  op.results(op.rule().call(graph, arguments, &static_cast<Needs&>(op)));
}

/// `a` where `flag` is 1 and `b` where it is 0: a formula if input sizes decide that, else the
/// join.
Fact either(Dim flag, const Fact& a, const Fact& b) {
  Fact result = join(a, b);
  if (!result.shape || !a.shape || !b.shape || !follows_from_input_sizes(flag)) return result;
  std::ranges::transform(*a.shape, *b.shape, result.shape->begin(),
                         [&](Dim x, Dim y) { return choose(flag, x, y); });
  if (a.shape == b.shape && a.contents && b.contents && integer_range(a.type)) {
    Dims elements(a.contents->size());
    std::ranges::transform(*a.contents, *b.contents, elements.begin(),
                           [&](Element x, Element y) { return choose(flag, x.dim, y.dim); });
    result.contents = integer_contents(elements);
  }
  return result;
}

void expect_same_types(Operation& op, const Facts& first, const Facts& other) {
  const auto [a, b] = std::ranges::mismatch(first, other, {}, &Fact::type, &Fact::type);
  if (a == first.end()) return;
  op.disagreement(fmt::format("its branches give result {} two types: {} and {}", a - first.begin(),
                              name_of(a->type), name_of(b->type)));
}

/// Runs one of several branches. `taken` is its index if that is known; `is_first` is 1 where it
/// is the first of two.
void branch(Operation& op, const std::vector<GraphId>& branches, std::optional<size_t> taken,
            Dim is_first) {
  const Facts arguments = op.arguments(1);
  std::optional<Facts> results;
  std::optional<NodeFault> fault;
  for (size_t i = 0; i < branches.size(); ++i) {
    note_call(op, branches[i], arguments, false);
    if (taken == i) call_directly(op, branches[i], arguments);
    if (taken) continue;
    try {
      Facts found = op.rule().call(branches[i], arguments);
      op.expect_results(found.size());
      note_call(op, branches[i], arguments);
      if (results) {
        expect_same_types(op, *results, found);
        std::ranges::transform(*results, found, found.begin(),
                               [&](auto& a, auto& b) { return either(is_first, a, b); });
      }
      results = std::move(found);
    } catch (const NodeFault& caught) {
      fault = caught;
    }
  }
  if (taken) return;
  if (!results && fault) throw *fault;
  // The model still runs for as long as it keeps out of that branch.
  if (fault)
    op.disagreement(
        fmt::format("one of its branches cannot run at these sizes: {}", fault->what()));
  op.results(results.value_or(Facts{}));
}

}  // namespace

void Algorithm::visit(Op<IF>& op) {
  check_element_count(op, op.condition, 1);
  const Dim condition =
      clamp(only_element(op.rule().with_contents(op.operand(op.condition))), 0, 1);
  const auto known = condition.number();
  branch(op, op.node().callees(), known ? std::optional<size_t>(1 - *known) : std::nullopt,
         condition);
}

void Algorithm::visit(Op<STABLEHLO_CASE>& op) {
  const std::vector<GraphId> branches = op.node().callees();
  if (branches.empty()) fail<Contradiction>("it has no branch");
  // An index out of range takes the last branch.
  const auto index = op.integer(op.index).number();
  branch(op, branches,
         index ? std::optional(std::min(static_cast<size_t>(*index), branches.size() - 1))
               : std::nullopt,
         Dim::unknown());
}

void Algorithm::visit(Op<CALL>& op) { call_directly(op, op.node().callees()[0], op.arguments()); }

void Algorithm::visit(Op<CALL_ONCE>& op) {
  const GraphId graph = op.node().callees()[0];
  note_call(op, graph, {});
  op.rule().call(graph, {});
}

void Algorithm::visit(Op<STABLEHLO_COMPOSITE>& op) {
  const std::vector<GraphId> decomposition = op.node().callees();
  if (decomposition.empty()) return op.results_from_file();
  call_directly(op, decomposition[0], op.arguments());
}

}  // namespace shaper
