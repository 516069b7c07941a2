#include "passes/memory/strips.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "passes/analysis/liveness.h"
#include "passes/memory/sharing.h"
#include "passes/metadata/operator_indices.h"

namespace shaper::memory {
namespace {

constexpr size_t deepest_stack = 40;
/// For one search, in steps of new programs. Past it, only shallow stacks are measured. A budget
/// for the whole arena asks for the least tail many times.
constexpr size_t most_strip_effort = size_t{1} << 23U;
constexpr size_t most_strip_effort_for_tail = size_t{1} << 20U;
constexpr size_t deepest_stack_when_tired = 4;
constexpr auto strip_counts =
    std::to_array<int64_t>({2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 24, 32, 48, 64});
/// A byte of the arena's tail weighs as much as this many multiply-accumulates.
constexpr double work_per_tail_byte = 64;
/// So much that the work only breaks ties.
constexpr double work_per_scarce_tail_byte = 0x1p24;

}  // namespace

bool StripPlan::write(Editor& editor) const {
  // The last stack is written first, so that its reads follow the results that are replaced.
  std::vector<StripProgram> programs;
  for (const Cut& cut : cuts) programs.emplace_back(cut.stack, cut.strips);
  bool has_cut = false;
  for (const StripProgram& program : programs) has_cut |= program.write(editor);
  return has_cut;
}

StripSearch::StripSearch(const Editor& editor, Flavor flavor)
    : module_(editor.module()),
      flavor_(flavor),
      count_(graph().schedule().size()),
      roots_(viewed_tensors(module_)),
      last_reads_(roots_.size()),
      buffer_ends_(roots_.size()),
      usage_(count_) {
  for (const auto& [value, first, last] : lifetimes(graph(), graph().schedule())) {
    last_reads_[value.index()] = graph()[value].is_output() ? count_ : last;
    size_t& end = buffer_ends_[roots_[value.index()].index()];
    end = std::max(end, last_reads_[value.index()]);
  }
  if (count_ > 0) find_usage();
  if (floor_ < uncut_peak_) find_layers(editor);
}

Operator StripSearch::at(size_t position) const {
  return {module_, {GraphId(0), graph().schedule()[position]}};
}

void StripSearch::find_usage() {
  const Timeline timeline = timeline_of(module_, flavor_);
  const std::vector<uint64_t> by_moment = usage_of(share_bytes(module_, timeline).merged);
  for (uint32_t moment = 1; moment < by_moment.size(); ++moment) {
    uint64_t& usage = usage_[timeline.position_at(moment)];
    usage = std::max(usage, by_moment[moment]);
  }
  std::vector<uint64_t> ranked = usage_;
  std::ranges::sort(ranked, std::greater{});
  uncut_peak_ = ranked[0];
  if (count_ > most_operators_over_budget) floor_ = ranked[most_operators_over_budget];
}

void StripSearch::find_layers(const Editor& editor) {
  std::set<NodeId> tied;
  for (const auto& [before, after] : control_dependencies(module_)) tied.insert({before, after});
  layers_.resize(count_);
  for (size_t position = 0; position < count_; ++position) {
    if (tied.contains(at(position).ref().node)) continue;
    for (size_t axis = 0; axis < stacked_axes; ++axis) {
      if (auto layer = layer_along(editor, at(position), axis))
        layers_[position].at(axis).emplace(std::move(*layer), flavor_);
    }
  }
}

/// A result that no later layer reads takes the axis of the last.
std::optional<Stack> StripSearch::stack_of(size_t begin, size_t end, size_t axis) const {
  if (!layers_[end - 1].at(axis)) return std::nullopt;
  Stack stack{std::vector<const StackedLayer*>(end - begin), std::vector<bool>(end - begin)};
  std::vector<std::optional<size_t>> axes(end - begin);
  for (size_t i = end - begin; i-- > 0;) {
    const std::optional<StackedLayer>& layer = layers_[begin + i].at(axes[i].value_or(axis));
    if (!layer || (!axes[i] && !layer->op.result().value().is_read())) return std::nullopt;
    stack.layers[i] = &*layer;
    stack.is_kept[i] = last_reads_[layer->op.result().id().index()] >= end;
    for (size_t slot = 0; slot < layer->operand_axes.size(); ++slot) {
      const NodeId producer = layer->op.operand(slot).value().producer;
      if (!producer || graph()[producer].position < begin) continue;
      std::optional<size_t>& theirs = axes[graph()[producer].position - begin];
      const std::optional<size_t> ours = layer->operand_axes[slot];
      if (!ours || *ours >= stacked_axes || (theirs && theirs != ours)) return std::nullopt;
      theirs = ours;
    }
  }
  return stack;
}

std::optional<StripPlan> StripSearch::find(Goal goal, uint64_t aim) {
  if (aim < floor_ || floor_ == uncut_peak_) return std::nullopt;
  goal_ = goal;
  aim_ = aim;
  effort_left_ = goal == Goal::tail ? most_strip_effort_for_tail : most_strip_effort;
  best_.assign(count_ + 1, {.cost = INFINITY});
  best_[0].cost = goal == Goal::peak ? static_cast<double>(floor_) : 0;
  std::vector<ValueId> alive = graph().inputs();
  for (size_t begin = 0; begin < count_; ++begin) {
    std::erase_if(alive, [&](ValueId root) { return buffer_ends_[root.index()] < begin; });
    if (std::isfinite(best_[begin].cost)) step_from(begin, alive);
    for (const ValueId result : at(begin).node().results) {
      if (result && roots_[result.index()] == result) alive.push_back(result);
    }
  }
  if (!std::isfinite(best_.back().cost)) return std::nullopt;
  return best_plan();
}

void StripSearch::step_from(size_t begin, const std::vector<ValueId>& alive) {
  offer({.begin = begin, .measure = {.peak = usage_[begin]}}, begin + 1);
  const uint64_t harmless = goal_ == Goal::peak ? static_cast<uint64_t>(best_[begin].cost) : aim_;
  uint64_t highest = 0;
  for (size_t end = begin + 1; end <= std::min(count_, begin + deepest_stack); ++end) {
    highest = std::max(highest, usage_[end - 1]);
    if (highest <= harmless) continue;
    uint64_t passing = 0;
    for (const ValueId root : alive) {
      if (buffer_ends_[root.index()] >= end) passing += arena_bytes({module_, {GraphId(0), root}});
    }
    for (size_t axis = 0; axis < stacked_axes && passing <= aim_; ++axis) {
      if (const auto stack = stack_of(begin, end, axis))
        try_stack({.begin = begin, .axis = axis}, end, *stack, passing);
    }
  }
}

/// `passing` are the bytes of the tensors that are alive both before and after the stack.
void StripSearch::try_stack(Choice choice, size_t end, const Stack& stack, uint64_t passing) {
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
  const uint64_t least = passing + kept + largest;
  const bool is_beaten = goal_ == Goal::peak && static_cast<double>(least) >= best_[end].cost;
  if (fewest_rows < strip_counts[0] || least > aim_ || is_beaten) return;
  const auto is_too_few = [&](int64_t count) {
    choice.strips = std::min(count, fewest_rows);
    const std::optional<Measure> found = measure(choice, end, stack);
    if (!found) return true;
    choice.measure = *found;
    choice.measure.peak += passing;
    offer(choice, end);
    return choice.measure.peak > aim_;
  };
  // More strips need less memory and more work, so the fewest that fit are the best.
  if (!is_too_few(strip_counts.back()) && goal_ != Goal::peak)
    std::ignore = std::ranges::partition_point(strip_counts, is_too_few);
}

/// Without the tensors that pass by. Nothing if that is too much effort.
std::optional<StripSearch::Measure> StripSearch::measure(const Choice& choice, size_t end,
                                                         const Stack& stack) {
  const std::tuple key(choice.begin, end, choice.axis, choice.strips);
  if (const auto known = measures_.find(key); known != measures_.end()) return known->second;
  if (effort_left_ == 0 && stack.layers.size() > deepest_stack_when_tired) return std::nullopt;
  const StripProgram program(stack, choice.strips);
  effort_left_ -= std::min(effort_left_, program.size());
  const uint64_t peak = program.peak([&](Tensor tensor) {
    return tensor && buffer_ends_[roots_[tensor.id().index()].index()] < end;
  });
  return measures_[key] = {peak, program.extra_work(), program.extra_tail(flavor_)};
}

void StripSearch::offer(Choice choice, size_t end) {
  const auto [peak, work, tail] = choice.measure;
  const double before = best_[choice.begin].cost;
  const double weight = goal_ == Goal::tail ? work_per_scarce_tail_byte : work_per_tail_byte;
  choice.cost = goal_ == Goal::peak ? std::max(before, static_cast<double>(peak))
                                    : before + work + weight * static_cast<double>(tail);
  if (peak <= aim_ && choice.cost < best_[end].cost) best_[end] = choice;
}

StripPlan StripSearch::best_plan() const {
  StripPlan plan;
  for (size_t end = count_; end > 0; end = best_[end].begin) {
    const Choice& choice = best_[end];
    plan.peak = std::max(plan.peak, choice.measure.peak);
    plan.added_tail += choice.measure.tail;
    if (choice.strips > 0)
      plan.cuts.push_back({stack_of(choice.begin, end, choice.axis).value(), choice.strips});
  }
  return plan;
}

}  // namespace shaper::memory
