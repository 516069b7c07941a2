#include "passes/resize/size_hints.h"

namespace shaper::resize {
namespace {

/// How many sizes all attempts together may solve for, and how far from a refused size they go.
constexpr size_t search_budget = 4'000'000;
constexpr int64_t widest_search = 64;

/// An old size, and what is asked for in its place. Axes with the same change are tried together.
using Change = std::pair<int64_t, int64_t>;

class Search {
 public:
  Search(const GivenList& given, const std::function<Plan(const GivenList&)>& plan_for, size_t cost)
      : given_(given), plan_for_(plan_for), attempts_(search_budget / (cost + 1)) {}

  /// Empty if this change alone is not refused.
  std::string suggestion(Change change) {
    const auto [old, wanted] = change;
    if (works(change, wanted) || attempts_ == 0) return {};
    const auto below = nearest(change, -1);
    const auto above = nearest(change, 1);
    if (below && above)
      return fmt::format("\n  hint: in place of {}, {} or {} would work", wanted, *below, *above);
    const int64_t limit = below.value_or(above.value_or(old));
    if (limit != old) return fmt::format("\n  hint: in place of {}, {} would work", wanted, limit);
    return fmt::format("\n  hint: in place of {}, the model's own {} would work{}", wanted, old,
                       old < wanted && old > 3 && works(change, old - 1) && works(change, old / 2)
                           ? ", or a smaller size"
                           : "");
  }

 private:
  /// With all other sizes as they were.
  bool works(Change change, int64_t size) {
    if (attempts_ == 0) return false;
    --attempts_;
    GivenList tried = given_;
    for (SizeSystem::Given& each : tried)
      each.value = each.old == change.first && each.value == change.second ? size : each.old;
    try {
      plan_for_(tried);
      return true;
    } catch (const Refusal&) {
      return false;
    }
  }

  std::optional<int64_t> nearest(Change change, int64_t step) {
    for (int64_t distance = 1; distance <= widest_search; ++distance) {
      const int64_t size = change.second + step * distance;
      if (size > 0 && works(change, size)) return size;
    }
    return std::nullopt;
  }

  const GivenList& given_;
  const std::function<Plan(const GivenList&)>& plan_for_;
  size_t attempts_;
};

}  // namespace

Plan plan_or_suggest(const GivenList& given, const std::function<Plan(const GivenList&)>& plan_for,
                     size_t cost) {
  try {
    return plan_for(given);
  } catch (const Refusal& refusal) {
    std::set<Change> changes;
    for (const SizeSystem::Given& each : given) {
      if (each.value.is_number() && each.value != each.old)
        changes.emplace(each.old.offset(), each.value.offset());
    }
    std::string message = refusal.what();
    Search search(given, plan_for, cost);
    for (const Change& change : changes) message += search.suggestion(change);
    throw Refusal(message, refusal.locus);
  }
}

}  // namespace shaper::resize
