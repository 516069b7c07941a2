// Chooses the stacks to cut, as a shortest path along the schedule: each step is an operator that
// fits as it is, or a stack that fits in strips.

#include "passes/memory/strips.h"

#include <algorithm>
#include <cmath>

#include "passes/analysis/liveness.h"
#include "passes/memory/sharing.h"
#include "passes/memory/strip_program.h"
#include "passes/metadata/operator_indices.h"

namespace shaper::memory {
namespace {

constexpr size_t deepest_stack = 40;
/// In steps of programs. Past it, only shallow stacks are tried.
constexpr size_t most_strip_effort = size_t{1} << 23U;
constexpr size_t deepest_stack_when_tired = 4;
constexpr auto strip_counts =
    std::to_array<int64_t>({2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 24, 32, 48, 64});
constexpr size_t stacked_axes = 4;

struct Choice {
  double cost = INFINITY;  ///< Of all operators up to here.
  size_t begin = 0;
  Stack stack{};
  int64_t strips = 0;  ///< 0 for an operator that stays.
};

class StripSearch {
 public:
  explicit StripSearch(const Editor& editor)
      : editor_(editor),
        module_(editor.module()),
        graph_(module_[GraphId(0)]),
        count_(graph_.schedule().size()),
        roots_(viewed_tensors(module_)),
        last_reads_(roots_.size()),
        buffer_ends_(roots_.size()),
        usage_(count_) {
    for (const auto& [value, first, last] : lifetimes(graph_, graph_.schedule())) {
      last_reads_[value.index()] = graph_[value].is_output() ? count_ : last;
      size_t& end = buffer_ends_[roots_[value.index()].index()];
      end = std::max(end, last_reads_[value.index()]);
    }
    const Timeline timeline = timeline_of(module_);
    const std::vector<uint64_t> by_moment = usage_of(share_bytes(module_, timeline).merged);
    for (uint32_t moment = 1; moment < by_moment.size() && count_ > 0; ++moment) {
      uint64_t& usage = usage_[timeline.position_at(moment)];
      usage = std::max(usage, by_moment[moment]);
    }
    for (const auto& [before, after] : control_dependencies(module_)) tied_.insert({before, after});
  }

  /// With a budget, the cost is the extra work. Without one, it is the peak.
  std::vector<Choice> run(std::optional<uint64_t> budget) {
    budget_ = budget;
    best_.assign(count_ + 1, {});
    best_[0].cost = 0;
    std::vector<ValueId> alive = graph_.inputs();
    for (size_t begin = 0; begin < count_; ++begin) {
      std::erase_if(alive, [&](ValueId root) { return buffer_ends_[root.index()] < begin; });
      if (std::isfinite(best_[begin].cost)) step_from(begin, alive);
      for (const ValueId result : at(begin).node().results) {
        if (result && roots_[result.index()] == result) alive.push_back(result);
      }
    }
    return std::move(best_);
  }

 private:
  [[nodiscard]] Operator at(size_t position) const {
    return {module_, {GraphId(0), graph_.schedule()[position]}};
  }
  [[nodiscard]] uint64_t bytes(ValueId value) const {
    return arena_bytes({module_, {GraphId(0), value}});
  }

  const Layer* layer_at(size_t position, size_t axis) {
    const auto [entry, is_new] = layers_.try_emplace({position, axis});
    if (is_new && !tied_.contains(at(position).ref().node))
      entry->second = layer_along(editor_, at(position), axis);
    return entry->second ? &*entry->second : nullptr;
  }

  /// A result that no later layer reads takes the axis of the last.
  std::optional<Stack> stack_of(size_t begin, size_t end, size_t axis) {
    Stack stack{std::vector<const Layer*>(end - begin), std::vector<bool>(end - begin)};
    std::vector<std::optional<size_t>> axes(end - begin);
    for (size_t i = end - begin; i-- > 0;) {
      const Layer* layer = stack.layers[i] = layer_at(begin + i, axes[i].value_or(axis));
      if (layer == nullptr || (!axes[i] && !layer->op.result().value().is_read()))
        return std::nullopt;
      stack.is_kept[i] = last_reads_[layer->op.result().id().index()] >= end;
      for (size_t slot = 0; slot < layer->operand_axes.size(); ++slot) {
        const NodeId producer = layer->op.operand(slot).value().producer;
        if (!producer || graph_[producer].position < begin) continue;
        std::optional<size_t>& theirs = axes[graph_[producer].position - begin];
        const std::optional<size_t> ours = layer->operand_axes[slot];
        if (!ours || (theirs && theirs != ours)) return std::nullopt;
        theirs = ours;
      }
    }
    return stack;
  }

  void offer(size_t begin, size_t end, uint64_t peak, double work, const Stack& stack,
             int64_t strips) {
    const double before = best_[begin].cost;
    const double cost = budget_ ? before + work : std::max(before, static_cast<double>(peak));
    if (peak <= budget_.value_or(peak) && cost < best_[end].cost)
      best_[end] = {cost, begin, stack, strips};
  }

  /// The peak that a stack must get below to be of use.
  [[nodiscard]] uint64_t goal(size_t end) const {
    return budget_ ? *budget_ + 1 : static_cast<uint64_t>(std::min(best_[end].cost, 0x1p62));
  }

  void step_from(size_t begin, const std::vector<ValueId>& alive) {
    offer(begin, begin + 1, usage_[begin], 0, {}, 0);
    const size_t depth = effort_ < most_strip_effort ? deepest_stack : deepest_stack_when_tired;
    uint64_t highest = 0;
    for (size_t end = begin + 1; end <= std::min(count_, begin + depth); ++end) {
      highest = std::max(highest, usage_[end - 1]);
      if (highest <= budget_.value_or(static_cast<uint64_t>(best_[begin].cost))) continue;
      uint64_t passing = 0;
      for (const ValueId root : alive)
        passing += buffer_ends_[root.index()] >= end ? bytes(root) : 0;
      effort_ += alive.size();
      for (size_t axis = 0; axis < stacked_axes; ++axis) {
        if (const auto stack = stack_of(begin, end, axis)) try_stack(begin, end, *stack, passing);
      }
    }
  }

  /// `passing` are the bytes of the tensors that are alive both before and after the stack.
  void try_stack(size_t begin, size_t end, const Stack& stack, uint64_t passing) {
    int64_t fewest_rows = INT64_MAX;
    uint64_t kept = 0;
    uint64_t largest = 0;
    for (size_t i = 0; i < stack.layers.size(); ++i) {
      if (!stack.is_kept[i]) continue;
      fewest_rows = std::min(fewest_rows, stack.layers[i]->rows_out);
      kept += arena_bytes(stack.layers[i]->op.result());
      largest = std::max(largest, arena_bytes(stack.layers[i]->op.result()));
    }
    // A join needs its parts and its result at once.
    if (fewest_rows < strip_counts[0] || passing + kept + largest >= goal(end)) return;
    const auto ends_here = [&](Tensor tensor) {
      return tensor && buffer_ends_[roots_[tensor.id().index()].index()] < end;
    };
    const auto is_too_few = [&](int64_t count) {
      const StripProgram program(stack, std::min(count, fewest_rows));
      const uint64_t peak = passing + program.peak(ends_here);
      effort_ += program.size();
      offer(begin, end, peak, program.extra_work(), stack, std::min(count, fewest_rows));
      return peak > budget_.value_or(0);
    };
    // More strips need less memory and more work, so the fewest that fit are the best.
    if (!is_too_few(strip_counts.back()))
      std::ignore = std::ranges::partition_point(strip_counts, is_too_few);
  }

  const Editor& editor_;
  const Module& module_;
  const Graph& graph_;
  size_t count_;
  std::vector<ValueId> roots_;
  /// By tensor, as positions: when it is last read, and when any of its views is.
  std::vector<size_t> last_reads_;
  std::vector<size_t> buffer_ends_;
  std::vector<uint64_t> usage_;  ///< By position.
  std::set<NodeId> tied_;        ///< By a control dependency.
  std::map<std::pair<size_t, size_t>, std::optional<Layer>> layers_;
  std::optional<uint64_t> budget_;
  std::vector<Choice> best_;  ///< For each number of operators.
  size_t effort_ = 0;
};

}  // namespace

bool cut_into_strips(Editor& editor, uint64_t budget) {
  StripSearch search(editor);
  const std::vector<Choice> best = search.run(budget);
  if (!std::isfinite(best.back().cost)) return false;
  // The last stack is written first, so that its reads follow the results that are replaced.
  std::vector<StripProgram> programs;
  for (size_t end = best.size() - 1; end > 0; end = best[end].begin) {
    if (best[end].strips > 0) programs.emplace_back(best[end].stack, best[end].strips);
  }
  bool has_cut = false;
  for (const StripProgram& program : programs) has_cut |= program.write(editor);
  return has_cut;
}

uint64_t least_budget(const Editor& editor) {
  return static_cast<uint64_t>(StripSearch(editor).run(std::nullopt).back().cost);
}

}  // namespace shaper::memory
