// Adds up what operators cost, callees first.

#include "passes/analysis/cost.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "ir/call_graph.h"
#include "ir/support/diagnostics.h"
#include "passes/analysis/cost_sizes.h"
#include "passes/analysis/liveness.h"

namespace shaper {
namespace {

/// Gives formulas a number by which to rank them.
class ExampleSizes {
 public:
  int64_t operator()(Dim dim) {
    if (!dim.is_formula()) return dim.number().value_or(-1);
    const auto [entry, is_new] = known_.try_emplace(dim.formula());
    if (is_new)
      entry->second = substitute({*dim.formula(), 0}, [&](Symbol& each) { return choose(each); });
    const Dim value = entry->second + dim.offset();
    return value.is_number() ? std::max<int64_t>(value.offset(), 0) : -1;
  }

  [[nodiscard]] std::string text() const {
    constexpr size_t most_shown = 12;
    const auto shown = chosen_ | std::views::values | std::views::take(most_shown);
    return fmt::format("{}{}", fmt::join(shown, ", "), chosen_.size() > most_shown ? ", ..." : "");
  }

 private:
  /// A first axis of an input is most often the batch.
  Dim choose(const Symbol& symbol) {
    constexpr int64_t usual_size = 256;
    const Symbol& shown = symbol.base == nullptr ? symbol : *symbol.base;
    const int64_t step = symbol.base == nullptr ? 1 : symbol.site.slot;
    const int64_t rest = symbol.base == nullptr ? 0 : symbol.remainder;
    const int64_t wanted = shown.is_input_size() && shown.site.index == 0 ? 1 : usual_size;
    const Dim value =
        clamp(ceil_div(wanted - rest, step), symbol.bounds().min, symbol.bounds().max);
    chosen_.try_emplace(shown.site, fmt::format("{}={}", shown.name, value.offset() * step + rest));
    return value;
  }

  std::unordered_map<const Formula*, Dim> known_;
  std::map<Site, std::string> chosen_;
};

/// A sum whose terms come and go. It is known again once those that made it unknown have gone.
class RunningSum {
 public:
  void add(Dim term, int64_t count) {
    if (term.is_unknown()) {
      unknown_terms_ += count;
      return;
    }
    const auto entry = terms_.try_emplace({term.formula(), term.offset()}, term, 0).first;
    entry->second.second += count;
    if (entry->second.second == 0) terms_.erase(entry);
    if (total_.is_unknown()) return;
    total_ = total_ + term * count;
    if (total_.is_unknown()) too_many_ = terms_.size();
  }

  Dim total() {
    if (unknown_terms_ > 0) return Dim::unknown();
    if (total_.is_unknown() && terms_.size() < too_many_) {
      total_ = 0;
      for (const auto& [term, count] : terms_ | std::views::values) total_ = total_ + term * count;
      too_many_ = terms_.size();
    }
    return total_;
  }

 private:
  std::map<std::pair<const Formula*, int64_t>, std::pair<Dim, int64_t>> terms_;
  Dim total_ = 0;
  int64_t unknown_terms_ = 0;
  size_t too_many_ = 0;
};

/// The peaks of operators that no other one is proven to reach.
std::vector<Dim> undominated_peaks(const std::vector<OperatorCost>& operators) {
  constexpr size_t most_kept = 64;
  std::vector<const OperatorCost*> candidates;
  std::unordered_map<const Formula*, size_t> places;
  for (const OperatorCost& cost : operators) {
    if (cost.peak_bytes.is_unknown()) return {Dim::unknown()};
    const auto [place, is_new] = places.try_emplace(cost.peak_bytes.formula(), candidates.size());
    if (is_new) candidates.push_back(&cost);
    const OperatorCost*& best = candidates[place->second];
    if (cost.peak_bytes.offset() > best->peak_bytes.offset()) best = &cost;
  }
  std::ranges::stable_sort(candidates, std::greater{}, &OperatorCost::example_peak_bytes);
  std::vector<Dim> kept;
  for (const OperatorCost* candidate : candidates) {
    const Dim next = candidate->peak_bytes;
    if (std::ranges::any_of(kept, [&](Dim peak) { return range(peak - next).min >= 0; })) continue;
    std::erase_if(kept, [&](Dim peak) { return range(next - peak).min >= 0; });
    if (kept.size() == most_kept) return {Dim::unknown()};
    kept.push_back(next);
  }
  return kept;
}

/// Constants that lie at one place are one weight.
class WeightSet {
 public:
  void add(const Module& module, const Value& value) {
    if (!is_constant(module, value)) return;
    const Bytes data = module.data(value.buffer);
    if (value.traits.external) {
      weights_.push_back({.external_id = value.extras.scalar("external_buffer"),
                          .bytes = bounded_bytes(module, value).number().value_or(0)});
    } else {
      weights_.push_back({.data = data.data(), .bytes = std::ssize(data)});
    }
  }
  void add(const WeightSet& other) {
    weights_.insert(weights_.end(), other.weights_.begin(), other.weights_.end());
  }

  Dim bytes() {
    std::ranges::sort(weights_);
    weights_.erase(std::ranges::unique(weights_).begin(), weights_.end());
    Dim total = 0;
    for (const Weight& weight : weights_) total = total + weight.bytes;
    return total;
  }

 private:
  struct Weight {
    const uint8_t* data = nullptr;
    int64_t external_id = 0;
    int64_t bytes = 0;
    friend auto operator<=>(const Weight&, const Weight&) = default;
  };

  absl::InlinedVector<Weight, 4> weights_;
};

class CostCounter {
 public:
  explicit CostCounter(const Module& module) : module_(module), weights_(module.graphs.size()) {}

  ModelCost run() {
    cost_.graphs.resize(module_.graphs.size());
    const CallGraph calls(module_);
    WeightSet all;
    for (const GraphId id : calls.callers_first() | std::views::reverse) {
      count(id);
      if (!calls.is_called(id)) all.add(weights_[id.index()]);
    }
    cost_.weight_bytes = all.bytes().number().value_or(Range::highest);
    return std::move(cost_);
  }

 private:
  void count(GraphId id) {
    const Graph& graph = module_[id];
    GraphCost& cost = cost_.graphs[id.index()];
    ExampleSizes example;
    for (const auto [value, first, last] : lifetimes(graph, graph.schedule())) {
      const Dim bytes = bounded_bytes(module_, graph[value]);
      cost.tensors.push_back({value, first, last, bytes, example(bytes)});
    }
    const std::vector<Dim> alive = bytes_alive(cost.tensors, graph.schedule().size());

    cost.operators.resize(graph.nodes().size());
    int64_t highest = -1;
    for (size_t place = 0; place < graph.schedule().size(); ++place) {
      const NodeId node = graph.schedule()[place];
      OperatorCost& own = cost.operators[node.index()];
      own = ranked(operator_cost({module_, {id, node}}, alive[place]), example);
      cost.total.macs = cost.total.macs + own.macs;
      if (own.example_peak_bytes <= highest) continue;
      highest = own.example_peak_bytes;
      cost.peak = node;
    }

    cost.peaks = graph.schedule().empty() ? alive : undominated_peaks(cost.operators);
    Dim peak = cost.peaks[0];
    for (const Dim other : cost.peaks) peak = max(peak, other);
    cost.total = ranked({cost.total.macs, graph_weights(id), peak}, example);
    if (cost.peaks[0].is_unknown()) cost.peak = {};
    if (cost.peak) cost.total.example_peak_bytes = highest;
    cost.example_sizes = example.text();
  }

  static OperatorCost ranked(const Cost& cost, ExampleSizes& example) {
    return {cost, example(cost.macs), example(cost.peak_bytes)};
  }

  /// For each place in the schedule, of which there is at least one.
  static std::vector<Dim> bytes_alive(const std::vector<LiveTensor>& tensors, size_t places) {
    using Changes = absl::InlinedVector<Dim, 2>;
    std::vector<Dim> alive(std::max<size_t>(places, 1));
    std::vector<Changes> born(alive.size());
    std::vector<Changes> dying(alive.size());
    for (const LiveTensor& tensor : tensors) {
      born[tensor.first].push_back(tensor.bytes);
      dying[tensor.last].push_back(tensor.bytes);
    }
    RunningSum sum;
    for (size_t place = 0; place < alive.size(); ++place) {
      for (const Dim bytes : born[place]) sum.add(bytes, 1);
      alive[place] = sum.total();
      for (const Dim bytes : dying[place]) sum.add(bytes, -1);
    }
    return alive;
  }

  Dim graph_weights(GraphId id) {
    const Graph& graph = module_[id];
    WeightSet& weights = weights_[id.index()];
    for (const Value& value : graph.values()) {
      if (value.is_read()) weights.add(module_, value);
    }
    std::set<GraphId> callees;
    for (const NodeId caller : graph.callers()) {
      if (graph[caller].erased) continue;
      for (const GraphId callee : graph[caller].callees()) {
        if (callees.insert(callee).second) weights.add(weights_[callee.index()]);
      }
    }
    return weights.bytes();
  }

  /// A branch counts its dearest callee, and a loop one trip.
  [[nodiscard]] Cost operator_cost(Operator op, Dim alive) const {
    const bool branches = op.is(OpCode::IF) || op.is(OpCode::STABLEHLO_CASE);
    WeightSet weights;
    for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
      if (const Tensor operand = op.operand(slot)) weights.add(module_, operand.value());
    }
    Dim macs = macs_of(op);
    Dim called_peak = 0;
    for (const GraphId callee : op.node().callees()) {
      weights.add(weights_[callee.index()]);
      if (!may_run(module_[callee])) continue;
      const Dim called_macs = for_call(op, callee, cost_.graphs[callee.index()].total.macs);
      macs = branches ? max(macs, called_macs) : macs + called_macs;
      called_peak = max(called_peak, peak_for_call(op, callee));
    }
    return {macs, weights.bytes(), alive + called_peak};
  }

  /// A peak that is too large for one formula may fit at the sizes of one call.
  [[nodiscard]] Dim peak_for_call(Operator op, GraphId callee) const {
    const GraphCost& called = cost_.graphs[callee.index()];
    if (!called.total.peak_bytes.is_unknown()) return for_call(op, callee, called.total.peak_bytes);
    Dim most = 0;
    for (const Dim peak : called.peaks) most = max(most, for_call(op, callee, peak));
    return most;
  }

  static bool may_run(const Graph& graph) {
    return std::ranges::all_of(graph.outputs(), [&](ValueId id) { return graph[id].fact.visited; });
  }

  /// Where the calls of a subgraph differ in a size, it has a symbol of its own for that.
  [[nodiscard]] Dim for_call(Operator op, GraphId callee, Dim cost) const {
    const std::vector<ValueId>& inputs = module_[callee].inputs();
    const size_t operands = op.node().operands.size();
    const auto is_own = [&](const Symbol& symbol) { return GraphId(symbol.site.graph) == callee; };
    if (info(op.code()).family == Family::Loop || operands < inputs.size()) return cost;
    if (!any_symbol(cost, is_own)) return cost;
    return substitute(cost, [&](const Symbol& symbol) {
      const Site& site = symbol.site;
      const auto input = std::ranges::find(inputs, ValueId(site.place));
      if (!is_own(symbol) || symbol.is_value() || symbol.base != nullptr ||
          site.origin == Origin::loop || input == inputs.end())
        return symbol.dim;
      const Shape given = op.operand(operands - static_cast<size_t>(inputs.end() - input)).shape();
      return given && site.index < given->size() ? bounded_size(module_, (*given)[site.index])
                                                 : symbol.dim;
    });
  }

  const Module& module_;
  ModelCost cost_;
  std::vector<WeightSet> weights_;  ///< Of each subgraph, with those of its callees.
};

}  // namespace

ModelCost cost_of(const Module& module) { return CostCounter(module).run(); }

}  // namespace shaper
