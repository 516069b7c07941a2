// Bounds of formulas: interval arithmetic, sharpened where it would treat related terms as
// independent, as in `h - h//2` or `b*s - b`.

#include <algorithm>

#include "ir/formula/formulas.h"

namespace shaper {
namespace {

/// Beyond this many operations in a formula, case analysis costs more than it finds.
constexpr int case_analysis_limit = 6;

__extension__ using Wide = __int128;

/// Far enough out that no finite bound can bring it back into int64.
constexpr Wide infinity = Wide{1} << 100;

Wide widen(int64_t bound) {
  if (bound == Range::lowest) return -infinity;
  return bound == Range::highest ? infinity : bound;
}

/// A bound that leaves int64 on the inner side stays finite, so that an infinity only ever
/// loosens a range.
Range narrow(Wide min, Wide max) {
  return {.min = static_cast<int64_t>(std::clamp<Wide>(min, Range::lowest, Range::highest - 1)),
          .max = static_cast<int64_t>(std::clamp<Wide>(max, Range::lowest + 1, Range::highest))};
}

Range exactly(int64_t value) {
  return {.min = std::min(value, Range::highest - 1), .max = std::max(value, Range::lowest + 1)};
}

Range operator+(Range a, Range b) {
  return narrow(widen(a.min) + widen(b.min), widen(a.max) + widen(b.max));
}

Range operator*(Range a, Range b) {
  const auto [min, max] = std::minmax(
      {Wide{a.min} * b.min, Wide{a.min} * b.max, Wide{a.max} * b.min, Wide{a.max} * b.max});
  // Negating the upper infinity falls one short of the lower one.
  return narrow(min <= -Wide{Range::highest} ? -infinity : min, max);
}

Range intersection(Range a, Range b) {
  return {.min = std::max(a.min, b.min), .max = std::min(a.max, b.max)};
}

Range hull(Range a, Range b) {
  return {.min = std::min(a.min, b.min), .max = std::max(a.max, b.max)};
}

int64_t divide_bound(int64_t bound, int64_t divisor, Dim (*divide)(Dim, Dim)) {
  return bound == Range::lowest || bound == Range::highest ? bound
                                                           : divide(bound, divisor).offset();
}

Range quotient_range(Range a, Range divisor) {
  if (divisor.min < 0 || divisor.max < 1) return {};
  const int64_t least = std::max<int64_t>(divisor.min, 1);
  return {.min = divide_bound(a.min, a.min < 0 ? least : divisor.max, floor_div),
          .max = divide_bound(a.max, a.max < 0 ? divisor.max : least, floor_div)};
}

Range atom_range(const Atom& atom) {
  if (atom.symbol != nullptr) return atom.symbol->bounds();
  Range result = range(atom.arguments[0]);
  if (atom.kind == Atom::Kind::floor_div) return quotient_range(result, range(atom.arguments[1]));
  for (size_t i = 1; i < atom.arguments.size(); ++i) {
    const Range next = range(atom.arguments[i]);
    Range both = hull(result, next);
    if (atom.kind == Atom::Kind::min) both.max = std::min(result.max, next.max);
    if (atom.kind == Atom::Kind::max) both.min = std::max(result.min, next.min);
    result = both;
  }
  return result;
}

Range interval(const Formula& formula) {
  Range total = exactly(0);
  for (const Term& term : formula.terms) {
    Range product = exactly(term.coefficient);
    for (const Atom* atom : term.factors) product = product * atom_range(*atom);
    total = total + product;
  }
  return total;
}

/// Counts each atom from its lower bound. If then no coefficient is negative, the formula is
/// least where its atoms are.
Range from_least_atoms(const Formula& formula) {
  Dim shifted = 0;
  for (const Term& term : formula.terms) {
    Dim product = term.coefficient;
    for (const Atom* atom : term.factors) {
      const int64_t least = atom_range(*atom).min;
      if (least == Range::lowest) return {};
      product = product * (formula.owner->product({.coefficient = 1, .factors = {atom}}) + least);
    }
    shifted = shifted + product;
  }
  if (!shifted.is_formula()) return {};
  const auto& terms = shifted.formula()->terms;
  const auto positive =
      std::ranges::count_if(terms, [](const Term& t) { return t.coefficient > 0; });
  const Range corner = exactly(shifted.offset());
  if (positive == std::ssize(terms)) return {.min = corner.min};
  return positive == 0 ? Range{.max = corner.max} : Range{};
}

/// The range of `rest + coefficient * (x//d)`, from `d * (x//d) == x - r` with r in [0, d).
Range without_floor(Dim rest, int64_t coefficient, const Atom& atom) {
  const int64_t divisor = atom.arguments[1].offset();
  const Range scaled = range(rest * divisor + atom.arguments[0] * coefficient) +
                       exactly(-coefficient) * Range{.min = 0, .max = divisor - 1};
  return {.min = divide_bound(scaled.min, divisor, ceil_div),
          .max = divide_bound(scaled.max, divisor, floor_div)};
}

/// The range of `rest + coefficient * atom`, where the atom is one of its arguments.
Range by_cases(Dim rest, int64_t coefficient, const Atom& atom) {
  Range any{.min = Range::highest, .max = Range::lowest};
  Range all;
  for (const Dim argument : atom.arguments) {
    const Range one = range(rest + argument * coefficient);
    any = hull(any, one);
    all = intersection(all, one);
  }
  if (atom.kind == Atom::Kind::broadcast) return any;
  const bool is_largest = (atom.kind == Atom::Kind::max) == (coefficient > 0);
  return is_largest ? Range{.min = all.min, .max = any.max} : Range{.min = any.min, .max = all.max};
}

/// Eliminates the most deeply nested operation; each step leaves fewer, so this ends.
Range by_elimination(const Formula& formula) {
  const Term* chosen = nullptr;
  for (const Term& term : formula.terms) {
    const Atom* atom = lone_atom(term);
    if (atom == nullptr || atom->symbol != nullptr) continue;
    if (atom->kind == Atom::Kind::floor_div && !atom->arguments[1].is_number()) continue;
    if (chosen == nullptr || atom->operations > lone_atom(*chosen)->operations) chosen = &term;
  }
  if (chosen == nullptr) return {};
  const Dim rest = Dim(formula, 0) - formula.owner->product(*chosen);
  const Atom& atom = *lone_atom(*chosen);
  return (atom.kind == Atom::Kind::floor_div ? without_floor : by_cases)(rest, chosen->coefficient,
                                                                         atom);
}

Range formula_range(const Formula& formula) {
  Range result = interval(formula);
  if (formula.terms.size() == 1) return result;
  if (formula.terms[0].factors.size() > 1) result = intersection(result, from_least_atoms(formula));
  if (formula.operations <= case_analysis_limit) {
    result = intersection(result, by_elimination(formula));
  }
  return result;
}

}  // namespace

Range range(Dim dim) {
  if (dim.is_number()) return exactly(dim.offset());
  if (dim.is_unknown()) return {};
  const Formula& formula = *dim.formula();
  if (formula.cached_at != formula.owner->epoch()) {
    formula.cached_range = formula_range(formula);
    formula.cached_at = formula.owner->epoch();
  }
  return formula.cached_range + exactly(dim.offset());
}

}  // namespace shaper
