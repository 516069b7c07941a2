// Placing is a heuristic, so a plan that aims lower may end higher. For "the least budget" to have
// a meaning, a list of plans that does not depend on the budget decides whether it can be met. Only
// then does a second search, which does, look for less work.

#include "passes/memory/budget.h"

#include <algorithm>
#include <cmath>

#include "passes/memory/arena.h"
#include "passes/memory/planner.h"

namespace shaper::memory {
namespace {

/// How many plans each of the two searches writes and places at most, and how many it looks at.
constexpr size_t most_budget_trials = 8;
constexpr size_t most_aims = 32;

class BudgetSearch {
 public:
  BudgetSearch(const MemoryBudget& budget, uint64_t uncut, StripSearch& search,
               const StripTrial& trial)
      : budget_(budget), uncut_(uncut), least_(uncut), search_(search), trial_(trial) {}

  std::optional<uint64_t> run() {
    if (const std::optional<StripPlan> lowest = search_.find(Goal::peak, UINT64_MAX))
      budget_.is_for_whole_arena ? find_least_arena(lowest->peak) : find_least_head(*lowest);
    if (!is_met()) return least_;
    if (!keep_cheaper_plan()) trial_(best_, budget_.bytes);
    return std::nullopt;
  }

 private:
  using Goal = StripSearch::Goal;

  [[nodiscard]] bool is_met() const { return least_ <= budget_.bytes; }

  /// What the plan comes to if its placement leaves no gaps.
  [[nodiscard]] uint64_t estimate(const StripPlan& plan) const {
    if (!budget_.is_for_whole_arena) return plan.peak;
    return uncut_ - std::min(uncut_, search_.uncut_peak()) + plan.peak + plan.added_tail;
  }

  void consider(const StripPlan& plan) {
    if (is_met() || plan.cuts.empty() || estimate(plan) >= least_ ||
        tried_.size() == most_budget_trials || std::ranges::count(tried_, plan.cuts) > 0)
      return;
    tried_.push_back(plan.cuts);
    if (const uint64_t bytes = trial_(plan, 0).value_or(least_); bytes < least_) {
      least_ = bytes;
      best_ = plan;
    }
  }

  /// If the lowest peak leaves gaps, one that is a little higher may not.
  void find_least_head(const StripPlan& lowest) {
    consider(search_.find(Goal::work, lowest.peak).value_or(lowest));
    const uint64_t gaps = least_ - std::min(least_, lowest.peak);
    for (size_t step = 1; step < most_budget_trials && gaps > 0 && !is_met(); ++step) {
      const uint64_t aim = lowest.peak + (gaps - 1) * step / (most_budget_trials - 1);
      if (const auto plan = search_.find(Goal::work, aim)) consider(*plan);
    }
  }

  /// A lower peak takes more operators, and so more tail. This goes down the peaks in even ratios.
  void find_least_arena(uint64_t lowest_peak) {
    std::vector<StripPlan> plans;
    uint64_t peak = search_.uncut_peak();
    for (size_t left = most_aims; left > 0 && peak > lowest_peak; --left) {
      const double ratio = std::pow(static_cast<double>(lowest_peak) / static_cast<double>(peak),
                                    1 / static_cast<double>(left));
      const auto aim = static_cast<uint64_t>(static_cast<double>(peak) * ratio);
      auto plan = search_.find(Goal::tail, std::clamp(aim, lowest_peak, peak - 1));
      if (!plan) break;
      peak = plan->peak;
      plans.push_back(std::move(*plan));
      // Lower peaks can only add to a tail that is already more than they could save.
      if (estimate(plans.back()) - peak + lowest_peak >= uncut_) break;
    }
    std::ranges::stable_sort(plans, {}, [&](const StripPlan& plan) { return estimate(plan); });
    for (const StripPlan& plan : plans) consider(plan);
  }

  /// Aims lower each time, by as much as the last plan was over.
  bool keep_cheaper_plan() {
    uint64_t aim = budget_.bytes - std::min(budget_.bytes, estimate({}));
    size_t trials = 0;
    for (size_t round = 0; round < most_aims && trials < most_budget_trials; ++round) {
      const std::optional<StripPlan> plan = search_.find(Goal::work, aim);
      if (!plan) return false;
      uint64_t bytes = estimate(*plan);
      if (bytes <= budget_.bytes) {
        ++trials;
        bytes = plan->cuts.empty() ? uncut_ : trial_(*plan, budget_.bytes).value_or(uncut_);
        if (bytes <= budget_.bytes) return true;
      }
      aim = plan->peak - std::min(plan->peak, bytes - budget_.bytes);
    }
    return false;
  }

  MemoryBudget budget_;
  uint64_t uncut_;
  uint64_t least_;
  StripPlan best_;  ///< The plan that comes to `least_`.
  std::vector<std::vector<StripPlan::Cut>> tried_;
  StripSearch& search_;
  const StripTrial& trial_;
};

}  // namespace

Flavor flavor_for(const std::optional<MemoryBudget>& budget) {
  return budget && budget->build ? typical_flavor(*budget->build) : Flavor::host64;
}

uint64_t bytes_against(const MemoryBudget& budget, const Module& module, const Offsets& offsets) {
  if (!budget.is_for_whole_arena) return head_bytes(module, offsets);
  const auto of = [&](MicroBuild build) { return whole_arena(module, offsets, build); };
  if (budget.build) return of(*budget.build);
  return std::max({of(MicroBuild::host64), of(MicroBuild::arm32), of(MicroBuild::cmsis_nn)});
}

std::optional<uint64_t> meet_budget(const MemoryBudget& budget, uint64_t uncut, StripSearch& search,
                                    const StripTrial& trial) {
  return BudgetSearch(budget, uncut, search, trial).run();
}

}  // namespace shaper::memory
