// A peak need not grow with the size, as when an input is padded to a fixed length. So the search
// does not bisect on single sizes, but rules out whole intervals by the ranges of the formulas.

#include "passes/analysis/largest_size.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "ir/support/diagnostics.h"
#include "passes/analysis/cost.h"

namespace shaper {
namespace {

const Symbol* shown_symbol(const Symbol& symbol) {
  return symbol.base == nullptr ? &symbol : symbol.base;
}

/// The one symbol of the inputs and the peak.
const Symbol& only_size(const Graph& graph, const std::vector<Dim>& peaks) {
  std::map<Site, const Symbol*> symbols;
  const auto note = [&](const Symbol& symbol) {
    symbols.try_emplace(shown_symbol(symbol)->site, shown_symbol(symbol));
  };
  for (const ValueId input : graph.inputs()) {
    for (const Dim size : graph[input].fact.shape.value_or(Dims{})) for_each_symbol(size, note);
  }
  for (const Dim peak : peaks) for_each_symbol(peak, note);

  std::vector<std::string_view> sizes;
  std::vector<std::string_view> unbounded;
  for (const Symbol* symbol : symbols | std::views::values)
    (symbol->is_input_size() ? sizes : unbounded).push_back(symbol->name);
  if (sizes.size() > 1) {
    fail<BadRequest>(
        "--memory_budget can solve for one input dimension, and the model has {}: {}\n"
        "  hint: fix all but one with --input_shapes",
        sizes.size(), fmt::join(sizes, ", "));
  }
  if (peaks[0].is_unknown()) {
    fail<BadRequest>(
        "--memory_budget needs the peak, which is unknown{}{}\n"
        "  hint: fix the input sizes with --input_shapes; --report - shows the tensors",
        sizes.empty() ? "" : " as a formula in ", fmt::join(sizes, ", "));
  }
  if (!unbounded.empty()) {
    fail<BadRequest>(
        "--memory_budget needs the peak, which has data-dependent dimensions without a bound: {}",
        fmt::join(unbounded, ", "));
  }
  if (sizes.empty())
    fail<BadRequest>("--memory_budget has no input dimension to solve for: the inputs are static");
  return *symbols.begin()->second;
}

class SizeSearch {
 public:
  SizeSearch(const Symbol& size, const std::vector<Dim>& peaks, const Requirements& requirements)
      : size_(formulas_.symbol({})) {
    const auto is_other = [&](const Symbol& symbol) { return shown_symbol(symbol) != &size; };
    for (const Dim peak : peaks) peaks_.push_back(adopt(peak));
    for (const Requirement& requirement : requirements) {
      Condition condition = requirement.condition;
      if (any_symbol(condition.left, is_other) || any_symbol(condition.right, is_other)) continue;
      condition.left = adopt(condition.left);
      condition.right = adopt(condition.right);
      conditions_.push_back(condition);
    }
  }

  enum class End : uint8_t { low, high };

  /// The accepted size that is nearest to one end, of those whose peak is above `limit`.
  std::optional<int64_t> find(Range sizes, End end, int64_t limit = -1) {
    constexpr int most_steps = 200'000;
    std::vector<Range> open{sizes};
    for (int step = 0; !open.empty(); ++step) {
      if (step == most_steps) fail("--memory_budget cannot tell which sizes the model accepts");
      const Range next = open.back();
      open.pop_back();
      if (next.min > next.max || !may_hold(next, limit)) continue;
      if (next.min == next.max) return next.min;
      const int64_t middle = std::midpoint(next.min, next.max);
      open.push_back({.min = middle + 1, .max = next.max});
      open.push_back({.min = next.min, .max = middle});
      if (end == End::high) std::swap(open.back(), open[open.size() - 2]);
    }
    return std::nullopt;
  }

  [[nodiscard]] int64_t peak_at(int64_t size) const {
    int64_t most = 0;
    for (const Dim peak : peaks_) most = std::max(most, range(at(peak, size)).max);
    return most;
  }

 private:
  /// The same formula in a symbol whose bounds the search may change.
  [[nodiscard]] Dim adopt(Dim dim) const {
    return substitute(dim, [&](const Symbol& symbol) {
      return symbol.base == nullptr ? size_.dim
                                    : floor_div(size_.dim - symbol.remainder, symbol.site.slot);
    });
  }

  static Dim at(Dim dim, int64_t size) {
    return substitute(dim, [&](const Symbol&) { return Dim(size); });
  }

  /// Exact for a single size.
  bool may_hold(Range sizes, int64_t limit) {
    formulas_.declare(size_, sizes);
    const auto within = [&](Dim dim) { return sizes.min == sizes.max ? at(dim, sizes.min) : dim; };
    const auto exceeds = [&](Dim peak) { return range(within(peak)).max > limit; };
    const auto is_broken = [&](const Condition& c) {
      return decide({c.kind, within(c.left), within(c.right), c.remainder}) == Answer::no;
    };
    return std::ranges::any_of(peaks_, exceeds) && std::ranges::none_of(conditions_, is_broken);
  }

  Formulas formulas_;
  Symbol& size_;
  std::vector<Dim> peaks_;
  std::vector<Condition> conditions_;
};

}  // namespace

std::string largest_fitting_size(const Module& module, const Findings& findings, uint64_t budget) {
  using enum SizeSearch::End;
  const std::vector<Dim> peaks = cost_of(module).graphs[0].peaks;
  const Symbol& size = only_size(module.graphs[0], peaks);
  SizeSearch search(size, peaks, findings.requirements);

  // An empty input is no answer.
  Range sizes{.min = std::max<int64_t>(size.bounds().min, 1), .max = size.bounds().max};
  const auto limit = static_cast<int64_t>(std::min<uint64_t>(budget, Range::highest - 1));
  const std::optional<int64_t> too_large = search.find(sizes, low, limit);
  if (too_large) sizes.max = *too_large - 1;
  if (const std::optional<int64_t> largest = search.find(sizes, high)) {
    return fmt::format("{} <= {}{}", size.name, *largest,
                       too_large ? "" : ", which is every size that the model accepts");
  }
  if (!too_large) fail("--memory_budget finds no {} above 0 that the model accepts", size.name);
  fail("--memory_budget {} cannot be met: the peak is {} bytes at the least size, {} = {}", budget,
       search.peak_at(*too_large), size.name, *too_large);
}

}  // namespace shaper
