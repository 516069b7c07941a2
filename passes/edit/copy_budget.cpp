#include "passes/edit/copy_budget.h"

#include <algorithm>

namespace shaper {
namespace {

/// A model may grow by this many bytes, or by one part in `growth_divisor` if that is more.
constexpr size_t least_growth = size_t{4} << 20U;
constexpr size_t growth_divisor = 8;
/// Storage frees nothing, so a long chain of steps into one operator must stop somewhere.
constexpr size_t least_memory = size_t{256} << 20U;
constexpr size_t memory_factor = 8;

}  // namespace

CopyBudget::CopyBudget(const Module& module) {
  std::unordered_set<const uint8_t*> seen;
  size_t total = 0;
  for (const Graph& graph : module.graphs) {
    for (const Value& value : graph.values()) {
      const Bytes data = module.data(value.buffer);
      if (data.empty()) continue;
      if (seen.insert(data.data()).second) {
        total += data.size();
      } else {
        shared_.insert(data.data());
      }
    }
  }
  growth_left_ = std::max(least_growth, total / growth_divisor);
  memory_left_ = std::max(least_memory, total * memory_factor);
}

bool CopyBudget::spend(Tensor constant) {
  const Bytes data = constant.buffer();
  const size_t growth =
      constant.has_one_reader() && !shared_.contains(data.data()) ? 0 : data.size();
  if (growth > growth_left_ || data.size() > memory_left_) return false;
  growth_left_ -= growth;
  memory_left_ -= data.size();
  shared_.insert(data.data());
  return true;
}

}  // namespace shaper
