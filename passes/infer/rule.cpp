#include "passes/infer/rule.h"

#include <algorithm>
#include <cmath>

#include "ir/tensor/constants.h"
#include "passes/infer/algorithm.h"

namespace shaper {
namespace {

constexpr int64_t most_trips = 1024;
/// Tensors and nodes that following trips one by one may visit in a whole module.
constexpr double trip_budget = 2e6;

/// Nested loops multiply their trips, so each gets the root of the budget.
int64_t trips_within_budget(const CallGraph& calls) {
  const double runs = trip_budget / static_cast<double>(calls.called_size() + 1);
  const double each =
      std::pow(runs, 1 / static_cast<double>(std::max<size_t>(calls.loop_depth(), 1)));
  return std::clamp<int64_t>(static_cast<int64_t>(each) - 1, 0, most_trips);
}

[[gnu::noinline]] void keep_declared_sizes(const StoredShape& stored, Fact& result) {
  const Shape declared = stored.shape();
  if (!result.shape) result.shape = declared;
  if (!declared || !result.shape || declared->size() != result.shape->size()) return;
  std::ranges::transform(*result.shape, *declared, result.shape->begin(), [](Dim found, Dim size) {
    return size.is_number() && !follows_from_input_sizes(found) ? size : found;
  });
}

/// Static, and well within every limit.
bool is_modest(const Dims& dims) {
  int64_t count = 1;
  for (const Dim dim : dims) {
    if (!dim.is_number() || !any_size.contains(dim.offset()) ||
        __builtin_mul_overflow(count, dim.offset(), &count))
      return false;
  }
  return dims.size() <= max_rank;
}

[[gnu::noinline]] void check_limits(Needs& needs, const Fact& result) {
  const Dims& dims = *result.shape;
  if (dims.size() > max_rank)
    fail<Contradiction>("its result's rank {} is above the limit of {}", dims.size(), max_rank);
  for (const Dim dim : dims) {
    if (dim.is_number() && any_size.contains(dim.offset())) continue;
    const Range bounds = range(dim);
    if (bounds.max < 0)
      fail<Contradiction>("its result would have a negative dimension: {}", to_string(dims));
    if (bounds.min > max_size)
      fail<Contradiction>("a dimension of its result overflows int32: {}", to_string(dims));
    if (bounds.min < 0) needs.require(at_least(dim, 0), {});
  }
  if (is_static(result.shape) && product(dims).is_unknown()) {
    fail<Contradiction>("the element count of its result overflows: {}", to_string(dims));
  }
}

/// Returns whether that changed anything. Most often only sizes differ, and are written in place.
bool update_fact(Fact& fact, Fact& now) {
  const bool is_alike = fact.visited && fact.type == now.type && !fact.contents && !now.contents &&
                        fact.shape && now.shape && fact.shape->size() == now.shape->size();
  if (!is_alike) {
    if (now.identical(fact)) return false;
    fact = std::move(now);
    return true;
  }
  bool differs = false;
  Dim* old = fact.shape->data();
  for (const Dim dim : *now.shape) differs |= !std::exchange(*old++, dim).identical(dim);
  return differs;
}

std::string operand_label(const OperatorInfo& about, size_t slot) {
  const bool repeats = about.last_operand_repeats && slot + 1 >= about.operands.size();
  return repeats ? fmt::format("operand {}", slot) : std::string(about.operand_name(slot));
}

bool mentions_graph(Dim dim, GraphId graph) {
  return any_symbol(dim, [&](const Symbol& symbol) { return symbol.site.graph == graph.index(); });
}

}  // namespace

Rule::Rule(Module& module, const GivenSizes& given, const CallGraph& calls,
           const InferenceOptions& options, const Listener& listener)
    : module_(module),
      given_(given),
      options_(options),
      listener_(listener),
      symbols_(module),
      trip_limit_(trips_within_budget(calls)) {}

bool Rule::is_ready(NodeRef node) const {
  const Graph& graph = module_[node.graph];
  return std::ranges::all_of(graph[node.node].operands,
                             [&](ValueId id) { return !id || graph[id].fact.visited; });
}

void Rule::run(NodeRef node, Evaluation* evaluation, OperationState& state) {
  try {
    Operation operation(*this, node, evaluation, state);
    dispatch(operation);
    for (const Fact& result : state.results) {
      if (result.shape && !is_modest(*result.shape)) check_limits(state.needs, result);
    }
  } catch (const Contradiction& contradiction) {
    throw NodeFault(
        fmt::format("{}: {}{}", describe(module_, node), contradiction.what(), operands_of(node)),
        module_, node);
  }
}

[[gnu::flatten, gnu::noinline]] Notes Rule::infer(NodeRef node, ValueIds& changed) {
  ++visits_;
  if (listener_.trace) trace(node, false);
  Notes notes;
  OperationState state(notes);
  run(node, nullptr, state);

  const ValueIds& results = module_[node].results;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) continue;
    Value& value = module_[node.graph][results[i]];
    Fact& fact = state.results[i];
    if (options_.trust_declared) keep_declared_sizes(value.stored, fact);
    if (is_static(fact.shape) && !is_index_type(fact.type)) {
      fact.visited = true;
    } else {
      symbols_.complete({node.graph, results[i]}, fact, i == 0 ? state.most_sizes : Dims{});
    }
    if (update_fact(value.fact, fact)) changed.push_back(results[i]);
  }
  if (listener_.trace) trace(node, true);
  if (!state.needs.open().empty()) notes.needs = std::move(state.needs.open());
  return notes;
}

void Rule::evaluate(NodeRef node, Evaluation& evaluation) {
  Notes notes;
  OperationState state(notes);
  run(node, &evaluation, state);
}

Fact Rule::with_contents(const Value& value) const {
  Fact fact = value.fact;
  if (!fact.contents && !value.is_quantized())
    fact.contents = read_constant(module_, value, tracked_elements);
  return fact;
}

void Rule::pass(GraphId graph, const Facts& arguments) {
  memo_.forget(graph);
  const std::vector<ValueId>& inputs = module_[graph].inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    Fact fact = arguments[i];
    symbols_.complete({graph, inputs[i]}, fact);
    module_[graph][inputs[i]].fact = std::move(fact);
  }
}

Facts Rule::call(GraphId graph, const Facts& arguments, Needs* caller) {
  const CallOutcome* known = memo_.find(graph, arguments);
  const CallOutcome& outcome =
      known != nullptr ? *known : memo_.remember(graph, arguments, infer_call(graph, arguments));
  if (caller != nullptr) {
    for (const Condition& need : outcome.needs) caller->require(need, "its subgraph cannot run");
  }
  return outcome.results;
}

CallOutcome Rule::infer_call(GraphId graph, const Facts& arguments) {
  pass(graph, arguments);
  CallOutcome outcome;
  ValueIds changed;
  for (const NodeId node : module_[graph].schedule()) {
    changed.clear();
    const Notes notes = infer({graph, node}, changed);
    for (const Condition& need : notes.needs) {
      if (!mentions_graph(need.left, graph) && !mentions_graph(need.right, graph))
        outcome.needs.push_back(need);
    }
  }
  for (const ValueId output : module_[graph].outputs()) {
    Fact& fact = outcome.results.emplace_back(with_contents(module_[graph][output]));
    if (fact.has_formula())
      fact.transform([&](Dim dim) { return mentions_graph(dim, graph) ? Dim::unknown() : dim; });
  }
  return outcome;
}

[[gnu::noinline]] std::string Rule::operands_of(NodeRef node) const {
  constexpr size_t most_shown = 8;
  const Graph& graph = module_[node.graph];
  const Node& n = graph[node.node];
  std::string text;
  size_t shown = 0;
  for (size_t slot = 0; slot < n.operands.size() && shown < most_shown; ++slot) {
    if (!n.operands[slot]) continue;
    const Value& value = graph[n.operands[slot]];
    text += fmt::format("\n  {}: {}{} {}", operand_label(info(n.code), slot),
                        is_constant(module_, value) ? "the constant " : "",
                        describe(graph, n.operands[slot]), to_string(value.fact));
    ++shown;
  }
  return text;
}

[[gnu::noinline]] void Rule::trace(NodeRef node, bool after) const {
  const Graph& graph = module_[node.graph];
  std::vector<std::string> facts;
  for (const ValueId id : after ? graph[node.node].results : graph[node.node].operands) {
    facts.push_back(id ? to_string(graph[id].fact) : "_");
  }
  listener_.trace(
      fmt::format("{} {} {}", describe(module_, node), after ? "gives" : "takes",
                  facts.empty() ? "nothing" : fmt::format("{}", fmt::join(facts, ", "))));
}

}  // namespace shaper
