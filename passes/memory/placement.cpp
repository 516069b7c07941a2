// Placing is first fit: each occupant in turn gets the lowest gap that is free for all its life.
// The search is for the order in which they get their turn.

#include "passes/memory/placement.h"

#include <algorithm>
#include <random>

namespace shaper::memory {
namespace {

using Turns = std::vector<uint32_t>;

constexpr uint32_t moments_per_bucket = 16;
/// In looks at a neighbour. Past the first, the rest of a fit is stacked on top.
constexpr uint64_t most_effort_per_fit = uint64_t{1} << 27U;
constexpr uint64_t most_search_effort = uint64_t{1} << 23U;
constexpr size_t most_search_rounds = 4000;

/// Places the occupants of `turns` that have no offset yet. Those that have one must come first.
Placement first_fit(const std::vector<Occupant>& occupants, const Turns& turns,
                    std::vector<uint64_t> offsets, uint64_t& effort) {
  const uint64_t limit = effort + most_effort_per_fit;
  std::vector<std::vector<uint32_t>> buckets;
  std::vector<std::pair<uint64_t, uint64_t>> taken;
  uint64_t top = 0;
  uint64_t idle_top = 0;
  const auto lowest_gap = [&](const Occupant& mine) {
    const uint32_t first_bucket = mine.first / moments_per_bucket;
    taken.clear();
    for (uint32_t bucket = first_bucket; bucket <= mine.last / moments_per_bucket; ++bucket) {
      effort += buckets[bucket].size() + 1;
      for (const uint32_t index : buckets[bucket]) {
        const Occupant& other = occupants[index];
        const bool is_new = bucket == std::max(first_bucket, other.first / moments_per_bucket);
        if (is_new && other.first <= mine.last && mine.first <= other.last)
          taken.emplace_back(offsets[index], offsets[index] + other.bytes);
      }
    }
    std::ranges::sort(taken);
    uint64_t offset = 0;
    for (const auto& [begin, end] : taken) {
      if (begin >= offset + mine.bytes) break;
      offset = std::max(offset, end);
    }
    return offset;
  };
  for (const uint32_t index : turns) {
    const Occupant& mine = occupants[index];
    // What never runs, as in another signature, meets all of its kind and nothing else.
    if (mine.last == 0) {
      if (offsets[index] == unplaced) offsets[index] = idle_top;
      idle_top = std::max(idle_top, offsets[index] + mine.bytes);
      ++effort;
      continue;
    }
    buckets.resize(std::max<size_t>(buckets.size(), mine.last / moments_per_bucket + 1));
    if (offsets[index] == unplaced) offsets[index] = effort < limit ? lowest_gap(mine) : top;
    top = std::max(top, offsets[index] + mine.bytes);
    for (uint32_t bucket = mine.first / moments_per_bucket;
         effort < limit && bucket <= mine.last / moments_per_bucket; ++bucket, ++effort)
      buckets[bucket].push_back(index);
  }
  return {.offsets = std::move(offsets), .bytes = std::max(top, idle_top)};
}

/// The highest key goes first, and among equals the later occupant.
Turns turns_by(size_t count, const std::function<double(uint32_t)>& key) {
  std::vector<std::pair<double, uint32_t>> keyed;
  keyed.reserve(count);
  for (auto index = static_cast<uint32_t>(count); index-- > 0;)
    keyed.emplace_back(key(index), index);
  // Keys repeat a great deal, and those of given offsets are all the same.
  if (!std::ranges::is_sorted(keyed, std::greater{}))
    std::ranges::stable_sort(keyed, std::greater{}, &std::pair<double, uint32_t>::first);
  Turns turns(count);
  std::ranges::copy(keyed | std::views::values, turns.begin());
  return turns;
}

class OffsetSearch {
 public:
  // NOLINTNEXTLINE(*-random-generator-seed): each run must give the same plan.
  OffsetSearch(const Timeline& timeline, const SharedOccupants& shared)
      : timeline_(timeline),
        shared_(shared),
        usage_(usage_of(shared.merged)),
        best_(timeline.tensors.size(), unplaced),
        best_bytes_(place_as_runtime(timeline.occupants, {}).bytes + 1) {}

  std::vector<uint64_t> run() {
    const std::vector<Occupant>& all = shared_.merged;
    const auto size = [&](uint32_t i) { return static_cast<double>(all[i].bytes); };
    const auto length = [&](uint32_t i) { return all[i].last - all[i].first + 1.0; };
    const auto pressure = [&](uint32_t i) {
      return static_cast<double>(std::max(usage_[all[i].first], usage_[all[i].last]));
    };
    const uint64_t bound = std::ranges::max(usage_);
    const std::array<std::function<double(uint32_t)>, 5> keys{
        size, [&](uint32_t i) { return size(i) * length(i); }, length, pressure,
        [&](uint32_t i) { return -1.0 * all[i].first; }};
    for (const auto& key : keys) {
      if (best_bytes_ > bound) attempt(turns_by(all.size(), key));
    }
    effort_ = 0;
    for (size_t round = 0;
         best_bytes_ > bound && round < most_search_rounds && effort_ < most_search_effort; ++round)
      attempt(varied_turns());
    return std::move(best_);
  }

 private:
  /// Moves one occupant forward: most often one that ends highest, and else any, to leave a
  /// plateau.
  Turns varied_turns() {
    std::vector<size_t> highest;
    for (size_t turn = 0; turn < turns_.size(); ++turn) {
      if (fit_.offsets[turns_[turn]] + shared_.merged[turns_[turn]].bytes == fit_.bytes)
        highest.push_back(turn);
    }
    const size_t from =
        random_() % 2 == 0 ? highest[random_() % highest.size()] : random_() % turns_.size();
    Turns turns = turns_;
    std::ranges::rotate(std::span(turns).first(from + 1).subspan(random_() % (from + 1)),
                        std::span(turns).subspan(from).begin());
    return turns;
  }

  void attempt(Turns turns) {
    Placement fit = first_fit(shared_.merged, turns, std::vector(turns.size(), unplaced), effort_);
    if (fit.bytes > fit_.bytes) return;
    turns_ = std::move(turns);
    fit_ = std::move(fit);
    if (fit_.bytes >= best_bytes_) return;
    std::vector<uint64_t> offsets;
    offsets.reserve(timeline_.tensors.size());
    for (size_t i = 0; i < timeline_.tensors.size(); ++i) {
      const bool runs = timeline_.occupants[i].first > 0;
      offsets.push_back(runs ? fit_.offsets[shared_.index[i]] : unplaced);
    }
    // The runtime may find other places for the scratch buffers than this fit did.
    effort_ += timeline_.occupants.size();
    if (const uint64_t bytes = place_as_runtime(timeline_.occupants, offsets).bytes;
        bytes < best_bytes_) {
      best_ = std::move(offsets);
      best_bytes_ = bytes;
    }
  }

  const Timeline& timeline_;
  const SharedOccupants& shared_;
  std::vector<uint64_t> usage_;
  Turns turns_;
  Placement fit_{.bytes = UINT64_MAX};
  std::vector<uint64_t> best_;
  uint64_t best_bytes_;
  uint64_t effort_ = 0;
  std::minstd_rand random_;
};

}  // namespace

std::vector<uint64_t> offsets_along(const Timeline& timeline, const Offsets& given) {
  std::vector<uint64_t> offsets;
  offsets.reserve(timeline.occupants.size());
  for (const ValueRef tensor : timeline.tensors) offsets.push_back(given[tensor]);
  return offsets;
}

Placement place_as_runtime(const std::vector<Occupant>& occupants, std::vector<uint64_t> given) {
  given.resize(occupants.size(), unplaced);
  if (std::ranges::count(given, unplaced) == 0) {
    uint64_t top = 0;
    for (size_t i = 0; i < given.size(); ++i) top = std::max(top, given[i] + occupants[i].bytes);
    return {.offsets = std::move(given), .bytes = top};
  }
  const Turns turns = turns_by(occupants.size(), [&](uint32_t i) {
    return static_cast<double>(given[i] == unplaced ? occupants[i].bytes : UINT64_MAX);
  });
  uint64_t effort = 0;
  return first_fit(occupants, turns, std::move(given), effort);
}

std::vector<uint64_t> search_offsets(const Timeline& timeline, const SharedOccupants& shared) {
  return OffsetSearch(timeline, shared).run();
}

}  // namespace shaper::memory
