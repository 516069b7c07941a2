#include "passes/infer/rules/loop_invariant.h"

#include <algorithm>

#include "passes/infer/rule.h"
#include "passes/infer/rules/calls.h"

namespace shaper {
namespace {

/// Each iteration may find just one more slot that varies; after this many, all of them do.
constexpr int most_iterations = 24;
constexpr int most_conjunctions = 4;
/// A counter that starts and rises within these is assumed not to overflow.
constexpr Range counter_starts{.min = 0, .max = max_size / 2};
constexpr Range counter_steps{.min = 0, .max = 2048};

bool identical(const Facts& a, const Facts& b) {
  return std::ranges::equal(a, b, &Fact::identical);
}

/// The size or element of `state` that a loop symbol stands for.
Dim at_site(const Facts& state, const Site& site) {
  const Fact& fact = state[site.slot];
  if (site.origin == Origin::loop)
    return fact.shape && site.index < fact.shape->size() ? (*fact.shape)[site.index]
                                                         : Dim::unknown();
  return fact.contents && site.index < fact.contents->size() ? (*fact.contents)[site.index].dim
                                                             : Dim::unknown();
}

}  // namespace

Dim loop_symbol(const Operation& loop, Origin origin, size_t slot, size_t index, Range bounds) {
  const Site site{.origin = origin,
                  .graph = loop.ref().graph.index(),
                  .place = loop.ref().node.index(),
                  .slot = static_cast<uint32_t>(slot),
                  .index = static_cast<uint32_t>(index)};
  return loop.rule().symbols().at(site, bounds);
}

LoopInvariant::LoopInvariant(Operation& loop, GraphId body, Facts entry)
    : loop_(loop), entry_(std::move(entry)), state_(entry_) {
  // Starting from what varied last time saves an inner loop from finding it all again on each
  // iteration of an outer one, which would take time exponential in the depth.
  Rule& rule = loop.rule();
  if (const Facts& last = rule.memo().last_invariant(loop.ref()); !last.empty())
    state_ = widened(last, entry_, true);
  for (int iteration = 0;; ++iteration) {
    next_ = rule.call(body, state_);
    loop.expect_results(next_.size());
    bounds_widened_ = false;
    Facts wider = widened(state_, next_, false);
    if (identical(wider, state_) && !bounds_widened_) break;
    state_ = std::move(wider);
    if (iteration < most_iterations) continue;
    for (Fact& fact : state_) fact = {.type = fact.type, .visited = true};
  }
  rule.memo().last_invariant(loop.ref()) = state_;
}

bool LoopInvariant::varies(Symbol& symbol) const {
  const Site& site = symbol.site;
  return (site.origin == Origin::loop || site.origin == Origin::loop_value) &&
         site.graph == loop_.ref().graph.index() && site.place == loop_.ref().node.index();
}

bool LoopInvariant::is_own_symbol(Dim dim) const {
  Symbol* symbol = as_symbol(dim);
  return symbol != nullptr && varies(*symbol);
}

// An element is first taken for a counter that never falls below its start. It loses that bound for
// good once a trip does anything but add a small step to it.
Range LoopInvariant::element_bounds(Dim was, Dim is, TensorType type, bool is_next_trip) {
  const Range all = integer_range(type).value_or(Range{});
  int64_t least = std::min(range(was).min, range(is).min);
  if (is_next_trip && is_own_symbol(was) && !counter_steps.contains(range(is - was)))
    least = all.min;
  if (!counter_starts.contains(least)) least = all.min;
  bounds_widened_ |= is_own_symbol(was) && least < range(was).min;
  return {.min = least, .max = all.max};
}

// Two places that were equal and stay equal share a symbol, so classes only ever split. With
// `keep_next`, only what already varies in `old` does, and the rest is taken from `next`.
Facts LoopInvariant::widened(const Facts& old, const Facts& next, bool keep_next) {
  std::map<Condition, Dim, ConditionOrder> size_classes;
  std::map<Condition, Dim, ConditionOrder> element_classes;
  const auto widen = [&](Dim was, Dim is, size_t slot, size_t index,
                         std::optional<TensorType> type) {
    if (!is_own_symbol(was) && (keep_next || was == is) && !is.is_unknown()) return is;
    const auto symbol = [&] {
      if (!type) return loop_symbol(loop_, Origin::loop, slot, index, any_size);
      return loop_symbol(loop_, Origin::loop_value, slot, index,
                         element_bounds(was, is, *type, !keep_next));
    };
    if (was.is_unknown() || is.is_unknown()) return symbol();
    const auto [entry, is_new] =
        (type ? element_classes : size_classes).try_emplace(equal(was, is));
    if (is_new) entry->second = symbol();
    return entry->second;
  };

  Facts result(old.size());
  for (size_t slot = 0; slot < old.size(); ++slot) {
    const Fact& was = old[slot];
    const Fact& is = next[slot];
    Fact& fact = result[slot] = join(was, is);
    if (!fact.shape || !was.shape || !is.shape) continue;
    for (size_t axis = 0; axis < fact.shape->size(); ++axis) {
      (*fact.shape)[axis] = widen((*was.shape)[axis], (*is.shape)[axis], slot, axis, {});
    }
    if (!fact.contents || !is_index_type(fact.type)) continue;
    Dims elements(fact.contents->size());
    for (size_t i = 0; i < elements.size(); ++i) {
      elements[i] = widen((*was.contents)[i].dim, (*is.contents)[i].dim, slot, i, fact.type);
    }
    fact.contents = integer_contents(elements);
  }
  return result;
}

// `dim` after that many trips, if each symbol in it changes by a fixed step.
Dim LoopInvariant::after(Dim dim, Dim trips) const {
  return substitute(dim, [&](Symbol& symbol) {
    if (!varies(symbol)) return symbol.dim;
    const Dim step = at_site(next_, symbol.site) - symbol.dim;
    if (step.is_unknown() || any_symbol(step, [this](Symbol& other) { return varies(other); }))
      return Dim::unknown();
    return at_site(entry_, symbol.site) + step * trips;
  });
}

// How many trips pass before `value` turns false, if it compares a count with a limit.
Dim LoopInvariant::trip_count(const Graph& condition, ValueId value, int depth) const {
  using enum OpCode;
  if (!condition[value].producer) return Dim::unknown();
  const Node& test = condition[condition[value].producer];
  if (test.code == LOGICAL_AND && depth < most_conjunctions) {
    return min(trip_count(condition, test.operands[0], depth + 1),
               trip_count(condition, test.operands[1], depth + 1));
  }
  const bool counts_up = test.code == LESS || test.code == LESS_EQUAL;
  if (!counts_up && test.code != GREATER && test.code != GREATER_EQUAL) return Dim::unknown();
  const auto side = [&](size_t slot) {
    return only_element(loop_.rule().with_contents(condition[test.operands[slot]]));
  };
  const Dim gap = (counts_up ? side(1) - side(0) : side(0) - side(1)) +
                  (test.code == LESS || test.code == GREATER ? 0 : 1);
  const Dim first_gap = after(gap, 0);
  const Dim closes_by = first_gap - after(gap, 1);
  const auto is_inner = [&](Symbol& symbol) {
    return &loop_.rule().module().graphs[symbol.site.graph] == &condition;
  };
  if (!closes_by.is_number() || closes_by.offset() <= 0 || any_symbol(gap, is_inner))
    return Dim::unknown();
  // A limit may be any formula, as long as the part that varies is linear.
  const Dim varying =
      gap - substitute(gap, [this](Symbol& symbol) { return varies(symbol) ? 0 : symbol.dim; });
  if (!is_linear(varying)) return Dim::unknown();
  return max(ceil_div(first_gap, closes_by), 0);
}

Facts LoopInvariant::exit_state(GraphId condition) {
  loop_.rule().call(condition, state_);
  const Graph& graph = loop_.rule().module()[condition];
  const Dim trips = trip_count(graph, graph.outputs()[0], 0);
  Facts result = state_;
  for (Fact& fact : result) fact.transform([&](Dim dim) { return after(dim, trips); });
  return result;
}

}  // namespace shaper
