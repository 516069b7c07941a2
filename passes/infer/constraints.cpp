#include "passes/infer/constraints.h"

#include <algorithm>
#include <numeric>

namespace shaper {
namespace {

using Kind = Condition::Kind;

/// Remainders are found by trying each.
constexpr int64_t longest_period = 4096;

Dim with(Dim dim, const Symbol& symbol, Dim value) {
  return substitute(dim, [&](Symbol& other) { return &other == &symbol ? value : other.dim; });
}

/// The latest first, so that a solution is in terms of what came before it.
std::vector<Symbol*> symbols_in(const Condition& condition) {
  std::vector<Symbol*> symbols;
  for (const Dim side : {condition.left, condition.right}) {
    for_each_symbol(side, [&](Symbol& symbol) { symbols.push_back(&symbol); });
  }
  std::ranges::sort(symbols, std::greater{}, &Symbol::site);
  symbols.erase(std::ranges::unique(symbols).begin(), symbols.end());
  return symbols;
}

/// Users know a quotient by its base.
Symbol& base_of(Symbol& symbol) { return symbol.base == nullptr ? symbol : *symbol.base; }

Dim as_base(const Symbol& symbol, Dim value) {
  return symbol.base == nullptr ? value : value * symbol.site.slot + symbol.remainder;
}

}  // namespace

[[gnu::noinline]] void Constraints::learn(const Condition& condition, NodeRef node) {
  if (!tried_.insert(condition).second) return;
  const Condition open = simplified(symbols_.resolved(condition));
  // If it is false, the next round says so at its node, with the sizes that make it so.
  if (open.left.is_unknown() || open.right.is_unknown() || decide(open) != Answer::unknown) return;
  // `n in (1, 5)` says more than the bounds that follow from it.
  if (open.kind == Kind::stretches_to && as_symbol(open.left) != nullptr && open.right.is_number())
    return;

  const std::vector<Symbol*> symbols = symbols_in(open);
  const Dim difference = open.kind == Kind::remainder
                             ? floor_mod(open.left, open.right) - open.remainder
                             : open.left - open.right;
  if (open.kind == Kind::equal && solve(difference, symbols, node)) return;
  if (symbols.size() != 1) return;
  const bool is_equation = open.kind == Kind::equal || open.kind == Kind::remainder;
  if (is_equation && find_remainder(*symbols[0], difference, node)) return;
  tighten(*symbols[0], open, node);
}

bool Constraints::solve(Dim difference, const std::vector<Symbol*>& candidates, NodeRef node) {
  for (Symbol* symbol : candidates) {
    const Dim rest = with(difference, *symbol, 0);
    const Dim linear_part = difference - rest;
    if (linear_part != symbol->dim && linear_part != -symbol->dim) continue;
    const Dim solution = linear_part == symbol->dim ? -rest : rest;
    // An input's size stays a formula in input sizes, and a size stays one that cannot be negative.
    if (symbol->is_input_size() && !follows_from_input_sizes(solution)) continue;
    if (symbol->bounds().min >= 0 && range(solution).min < 0) continue;
    bind(*symbol, solution, node);
    return true;
  }
  return false;
}

void Constraints::bind(Symbol& symbol, Dim solution, NodeRef node) {
  const Range bounds = symbol.bounds();
  symbols_.bind(symbol, solution);
  const Site& site = base_of(symbol).site;
  if (solution.is_number()) {
    learned_.erase(learned_.lower_bound({site, Aspect::solution}),
                   learned_.upper_bound({site, Aspect::remainder}));
  }
  record(symbol, Aspect::solution, equal(base_of(symbol).dim, as_base(symbol, solution)), node);
  if (bounds.min > -max_size) learn(at_least(solution, bounds.min), node);
  if (bounds.max < max_size / 2) learn(at_most(solution, bounds.max), node);
}

// If the equation holds for just one remainder of the symbol, the symbol becomes
// `modulus * quotient + remainder`, and divisions by the modulus then cancel.
bool Constraints::find_remainder(Symbol& symbol, Dim difference, NodeRef node) {
  const auto length = period(difference, longest_period);
  if (!symbol.is_input_size() || !length) return false;
  if (with(difference, symbol, symbol.dim + *length) != difference) return false;
  std::vector<int64_t> roots;
  for (int64_t value = 0; value < *length; ++value) {
    if (with(difference, symbol, value) == 0) roots.push_back(value);
  }
  if (roots.empty() || *length % std::ssize(roots) != 0) return false;
  const int64_t modulus = *length / std::ssize(roots);
  const int64_t remainder = roots[0];
  if (modulus == 1 ||
      std::ranges::any_of(roots, [&](int64_t root) { return root % modulus != remainder; }))
    return false;

  Symbol& base = base_of(symbol);
  const int64_t base_modulus = modulus * (symbol.base == nullptr ? 1 : symbol.site.slot);
  const Range bounds{.min = ceil_div(symbol.bounds().min - remainder, modulus).offset(),
                     .max = floor_div(symbol.bounds().max - remainder, modulus).offset()};
  if (base_modulus > max_size || bounds.min >= bounds.max) return false;
  Site site = base.site;
  site.origin = Origin::quotient;
  site.slot = static_cast<uint32_t>(base_modulus);
  Symbol& quotient = formulas_.symbol(site);
  quotient.base = &base;
  quotient.remainder = as_base(symbol, remainder).offset();
  symbols_.bind(symbol, symbols_.at(site, bounds) * modulus + remainder);
  record(base, Aspect::remainder, {Kind::remainder, base.dim, base_modulus, quotient.remainder},
         node);
  return true;
}

// Bisects for the longest stretch, starting at `from`, on which the condition is provably false.
int64_t Constraints::first_possible(Symbol& symbol, const Condition& condition, int64_t from,
                                    int64_t toward) {
  const Range learned = symbol.learned;
  const auto refuted_up_to = [&](int64_t last) {
    formulas_.learn(symbol, {.min = std::min(from, last), .max = std::max(from, last)});
    return decide(condition) == Answer::no;
  };
  int64_t possible = from;
  if (refuted_up_to(from)) {
    possible = toward;
    for (int64_t refuted = from; std::midpoint(refuted, possible) != refuted;) {
      const int64_t middle = std::midpoint(refuted, possible);
      (refuted_up_to(middle) ? refuted : possible) = middle;
    }
  }
  formulas_.learn(symbol, learned);
  return possible;
}

void Constraints::tighten(Symbol& symbol, const Condition& condition, NodeRef node) {
  const Range before = symbol.bounds();
  Range after{.min = first_possible(symbol, condition, before.min, before.max)};
  after.max = first_possible(symbol, condition, before.max, after.min);
  // Shaving a few values off the far end of int32 would tell nobody anything.
  if (after.max > max_size / longest_period && before.max / 2 < after.max) after.max = before.max;
  if (after == before) return;
  formulas_.learn(symbol, after);
  if (after.min == after.max) return bind(symbol, after.min, node);

  Symbol& base = base_of(symbol);
  const Dim least = as_base(symbol, after.min);
  const Dim most = as_base(symbol, after.max);
  if (after.min != before.min) {
    formulas_.learn(base, {.min = least.offset(), .max = base.learned.max});
    record(symbol, Aspect::least, at_least(base.dim, least), node);
  }
  if (after.max != before.max) {
    formulas_.learn(base, {.min = base.learned.min, .max = most.offset()});
    record(symbol, Aspect::most, at_most(base.dim, most), node);
  }
}

void Constraints::record(Symbol& symbol, Aspect aspect, const Condition& condition, NodeRef node) {
  learned_[{base_of(symbol).site, aspect}] = {.condition = condition, .node = node};
  news_ = true;
}

bool Constraints::take_news() {
  tried_.clear();
  return std::exchange(news_, false);
}

void Constraints::forget() {
  take_news();
  learned_.clear();
  symbols_.forget();
}

Requirements Constraints::requirements() const {
  Requirements result;
  const auto outdated = [&](Symbol& symbol) { return !symbols_.is_current(symbol); };
  for (const Requirement& requirement : learned_ | std::views::values) {
    const Condition& condition = requirement.condition;
    if (!any_symbol(condition.left, outdated) && !any_symbol(condition.right, outdated))
      result.push_back(requirement);
  }
  return result;
}

}  // namespace shaper
