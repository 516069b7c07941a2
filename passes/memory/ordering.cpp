// A beam search over the sets of operators that have run. It keeps close to a first order, so that
// such a set is a count and a window of bits, whatever the size of the graph.

#include "passes/memory/ordering.h"

#include <algorithm>
#include <bitset>
#include <numeric>

#include "passes/analysis/liveness.h"
#include "passes/memory/kernel_needs.h"
#include "passes/memory/sharing.h"
#include "passes/metadata/operator_indices.h"

namespace shaper::memory {
namespace {

constexpr size_t order_window = 128;
constexpr size_t widest_beam = 256;
/// The beam's width times the number of operators.
constexpr size_t most_beam_states = 100'000;

using Predecessors = std::vector<absl::InlinedVector<NodeId, 4>>;
using Places = absl::InlinedVector<uint32_t, 4>;

Predecessors predecessors_of(const Module& module, const Effects& effects) {
  const Graph& graph = module[GraphId(0)];
  Predecessors all(graph.nodes().size());
  NodeId last_effect;
  for (const NodeId node : graph.schedule()) {
    for (const ValueId operand : graph[node].operands) {
      if (operand && graph[operand].producer) all[node.index()].push_back(graph[operand].producer);
    }
    if (effects.is_pure({GraphId(0), node})) continue;
    if (last_effect) all[node.index()].push_back(last_effect);
    last_effect = node;
  }
  for (const auto& [before, after] : control_dependencies(module)) {
    if (!graph[before].erased && !graph[after].erased) all[after.index()].push_back(before);
  }
  return all;
}

/// Whether each operator waits for the one before it.
bool allows_one_order(const Graph& graph, const Predecessors& predecessors) {
  const auto may_swap = [&](NodeId first, NodeId second) {
    return std::ranges::count(predecessors[second.index()], first) == 0;
  };
  return std::ranges::adjacent_find(graph.schedule(), may_swap) == graph.schedule().end();
}

/// Runs each operator as late as it can, which finishes one branch before it starts the next.
std::vector<NodeId> depth_first_order(const Graph& graph, const Predecessors& predecessors) {
  std::vector<NodeId> order;
  std::vector<bool> is_met(predecessors.size());
  std::vector<Use> path;
  for (const NodeId root : graph.schedule() | std::views::reverse) {
    if (is_met[root.index()]) continue;
    is_met[root.index()] = true;
    for (path.push_back({.node = root}); !path.empty();) {
      const auto [node, next] = path.back();
      if (next == predecessors[node.index()].size()) {
        order.push_back(node);
        path.pop_back();
        continue;
      }
      ++path.back().slot;
      const NodeId before = predecessors[node.index()][next];
      if (!is_met[before.index()]) path.push_back({.node = before});
      is_met[before.index()] = true;
    }
  }
  return order;
}

class OrderSearch {
 public:
  OrderSearch(const Module& module, const Predecessors& predecessors, std::vector<NodeId> order)
      : order_(std::move(order)), tasks_(order_.size()) {
    const Graph& graph = module[GraphId(0)];
    const std::vector<ValueId> roots = viewed_tensors(module);
    std::vector<uint32_t> places(predecessors.size());
    buffers_.resize(roots.size());
    for (const Lifetime& each : lifetimes(graph, order_))
      buffers_[each.value.index()].bytes = arena_bytes({module, {GraphId(0), each.value}});
    for (const ValueId output : graph.outputs()) buffer(roots[output.index()]).is_returned = true;
    for (uint32_t place = 0; place < order_.size(); ++place) {
      places[order_[place].index()] = place;
      for (const NodeId before : predecessors[order_[place].index()])
        tasks_[place].after.push_back(places[before.index()]);
      describe_task({module, {GraphId(0), order_[place]}}, place, roots);
    }
    find_horizons();
    for (const ValueId input : graph.inputs()) {
      if (graph[input].is_read()) start_.alive += buffer(input).bytes;
    }
  }

  /// No order gets below this.
  [[nodiscard]] uint64_t least_peak() const { return start_.peak; }

  [[nodiscard]] uint64_t peak_of_first_order() const {
    State state = start_;
    while (state.done < tasks_.size()) state = run(state, state.done);
    return state.peak;
  }

  /// The best order that it finds, and its peak.
  [[nodiscard]] std::pair<std::vector<NodeId>, uint64_t> search() const {
    const size_t width = std::clamp<size_t>(most_beam_states / tasks_.size(), 1, widest_beam);
    std::vector<Link> trail(1);
    std::vector beam{start_};
    std::vector<State> next;
    for (size_t count = 0; count < tasks_.size(); ++count) {
      find_successors(beam, next);
      keep_best(next, width, beam);
      for (State& state : beam) {
        trail.push_back(state.link);
        state.link.before = trail.size() - 1;
      }
    }
    std::vector<NodeId> order;
    for (size_t at = beam[0].link.before; at != 0; at = trail[at].before)
      order.push_back(order_[trail[at].task]);
    std::ranges::reverse(order);
    return {std::move(order), beam[0].peak};
  }

 private:
  /// A tensor with its views.
  struct Buffer {
    uint64_t bytes = 0;
    bool is_returned = false;
    Places users;  ///< Its maker and its readers, ascending.
  };
  struct Task {
    Places after;
    ValueIds buffers;
    ValueIds overwritable;
    uint64_t made = 0;
    uint64_t scratch = 0;
  };
  struct Link {
    size_t before = 0;  ///< In the trail.
    uint32_t task = 0;
  };
  struct State {
    uint32_t done = 0;                ///< All tasks before this one have run,
    std::bitset<order_window> ahead;  ///< and these from it on.
    uint32_t end = 0;                 ///< None has from this one on.
    uint64_t identity = 0;            ///< A hash of that set.
    uint64_t alive = 0;
    uint64_t peak = 0;
    Link link;

    [[nodiscard]] bool has_run(uint32_t task) const {
      return task < done || (task - done < order_window && ahead[task - done]);
    }
  };

  Buffer& buffer(ValueId root) { return buffers_[root.index()]; }

  void find_horizons() {
    horizons_.resize(tasks_.size() + 1);
    for (uint32_t place = 0; place < tasks_.size(); ++place) {
      const Places& after = tasks_[place].after;
      horizons_[after.empty() ? 0 : std::ranges::max(after) + 1] = place + 1;
    }
    for (size_t end = 1; end < horizons_.size(); ++end)
      horizons_[end] = std::max(horizons_[end], horizons_[end - 1]);
  }

  void describe_task(Operator op, uint32_t place, const std::vector<ValueId>& roots) {
    Task& task = tasks_[place];
    uint64_t touched = 0;
    for (const ValueId value : op.node().operands + op.node().results) {
      if (!value) continue;
      Buffer& used = buffer(roots[value.index()]);
      if (used.bytes == 0 || (!used.users.empty() && used.users.back() == place)) continue;
      used.users.push_back(place);
      task.buffers.push_back(roots[value.index()]);
      touched += used.bytes;
    }
    for (const ValueId result : op.node().results) {
      if (result && roots[result.index()] == result) task.made += buffer(result).bytes;
    }
    for (const ValueId operand : overwritable_operands(op))
      task.overwritable.push_back(roots[operand.index()]);
    const std::vector<uint64_t> scratch = scratch_needs(op, Flavor::host64);
    task.scratch = std::reduce(scratch.begin(), scratch.end());
    // No order gets below this, so lower peaks must not set states apart.
    start_.peak =
        std::max(start_.peak, touched + task.scratch - (task.overwritable.empty() ? 0 : task.made));
  }

  [[nodiscard]] State run(State state, uint32_t place) const {
    const Task& task = tasks_[place];
    state.ahead.set(place - state.done);
    for (; state.ahead[0]; ++state.done) state.ahead >>= 1;
    const uint64_t mixed = (place + uint64_t{1}) * 0x9e3779b97f4a7c15U;
    state.identity += mixed ^ (mixed >> 29U);
    state.end = std::max(state.end, place + 1);
    state.link.task = place;

    uint64_t freed = 0;
    bool works_in_place = false;
    for (const ValueId root : task.buffers) {
      const Buffer& used = buffers_[root.index()];
      const auto waiting =
          std::ranges::subrange(std::ranges::lower_bound(used.users, state.done), used.users.end());
      if (used.is_returned ||
          !std::ranges::all_of(waiting, [&](uint32_t user) { return state.has_run(user); }))
        continue;
      freed += used.bytes;
      works_in_place |= std::ranges::count(task.overwritable, root) > 0;
    }
    state.peak =
        std::max(state.peak, state.alive + task.scratch + (works_in_place ? 0 : task.made));
    state.alive += task.made - freed;
    return state;
  }

  void find_successors(const std::vector<State>& beam, std::vector<State>& next) const {
    next.clear();
    for (const State& state : beam) {
      const auto has_run = [&](uint32_t task) { return state.has_run(task); };
      const size_t end = std::min<size_t>(state.done + order_window, horizons_[state.end]);
      for (uint32_t task = state.done; task < end; ++task) {
        if (!has_run(task) && std::ranges::all_of(tasks_[task].after, has_run))
          next.push_back(run(state, task));
      }
    }
  }

  static void keep_best(std::vector<State>& states, size_t width, std::vector<State>& best) {
    std::ranges::sort(states, {}, [](const State& s) {
      return std::tuple(s.peak, s.alive, ~s.done, s.identity, s.link.before);
    });
    best.clear();
    for (const State& state : states) {
      if (best.size() < width && std::ranges::count(best, state.identity, &State::identity) == 0)
        best.push_back(state);
    }
  }

  std::vector<NodeId> order_;
  std::vector<Task> tasks_;
  std::vector<Buffer> buffers_;
  /// By `State::end`, the task from which on none can be ready.
  std::vector<uint32_t> horizons_;
  State start_;
};

}  // namespace

std::optional<std::vector<NodeId>> find_lighter_order(const Module& module,
                                                      const Effects& effects) {
  const Graph& graph = module[GraphId(0)];
  if (graph.schedule().empty()) return std::nullopt;
  const Predecessors predecessors = predecessors_of(module, effects);
  if (allows_one_order(graph, predecessors)) return std::nullopt;
  std::optional<std::vector<NodeId>> best;
  std::optional<uint64_t> lowest;
  const auto consider = [&](std::vector<NodeId> order, uint64_t peak) {
    if (lowest && peak < *lowest) best = std::move(order);
    lowest = std::min(peak, lowest.value_or(peak));
  };
  const auto search_near = [&](const std::vector<NodeId>& first) {
    const OrderSearch search(module, predecessors, first);
    consider(first, search.peak_of_first_order());
    if (*lowest > search.least_peak()) std::apply(consider, search.search());
    return *lowest > search.least_peak();
  };
  if (!search_near(graph.schedule())) return best;
  if (const auto other = depth_first_order(graph, predecessors); other != graph.schedule())
    search_near(other);
  return best;
}

}  // namespace shaper::memory
