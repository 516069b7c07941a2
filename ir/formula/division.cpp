// Floor division, simplified on construction.

#include <algorithm>
#include <numeric>

#include "ir/formula/formulas.h"

namespace shaper {
namespace {

int64_t floor_quotient(int64_t a, int64_t b) {
  return a / b - static_cast<int64_t>(a % b != 0 && (a < 0) != (b < 0));
}

/// Takes each of `part`'s factors out of `whole`; false if one is not there.
bool remove_factors(Monomial& whole, const Monomial& part) {
  for (const Atom* atom : part) {
    const auto* const found = std::ranges::find(whole, atom);
    if (found == whole.end()) return false;
    whole.erase(found);
  }
  return true;
}

std::vector<Term> terms_with_constant(Dim dim) {
  std::vector<Term> terms = dim.is_formula() ? dim.formula()->terms : std::vector<Term>{};
  if (dim.offset() != 0) terms.push_back({.coefficient = dim.offset()});
  return terms;
}

/// Polynomial long division; unknown if it leaves a remainder.
Dim exact_quotient(Dim a, Dim b) {
  const Term& leading = b.formula()->terms[0];
  Sum quotient;
  for (int step = 0; a.is_formula() && step < formula_budget; ++step) {
    Term term = a.formula()->terms[0];
    if (term.coefficient % leading.coefficient != 0) return Dim::unknown();
    if (!remove_factors(term.factors, leading.factors)) return Dim::unknown();
    term.coefficient /= leading.coefficient;
    Sum rest;
    rest.add(a, 1);
    rest.add(b, -term.coefficient, term.factors);
    a = rest.finish(owner_of(b));
    quotient.add(term.coefficient, std::move(term.factors));
  }
  return a == 0 ? quotient.finish(owner_of(b)) : Dim::unknown();
}

/// The largest term that divides every term of both.
Term shared_term(Dim a, Dim b) {
  Term shared = b.formula()->terms[0];
  for (const Dim dim : {a, b}) {
    for (Term& term : terms_with_constant(dim)) {
      shared.coefficient = std::gcd(shared.coefficient, term.coefficient);
      Monomial kept;
      for (const Atom* atom : shared.factors) {
        if (remove_factors(term.factors, {atom})) kept.push_back(atom);
      }
      shared.factors = kept;
    }
  }
  return shared;
}

Dim without(Dim dim, const Term& factor, Formulas& owner) {
  Sum sum;
  for (Term& term : terms_with_constant(dim)) {
    remove_factors(term.factors, factor.factors);
    sum.add(term.coefficient / factor.coefficient, std::move(term.factors));
  }
  return sum.finish(owner);
}

Dim divide_by_formula(Dim a, Dim b) {
  if (const Dim quotient = exact_quotient(a, b); !quotient.is_unknown()) return quotient;
  if (a.offset() == Range::lowest || b.offset() == Range::lowest) return Dim::unknown();
  Formulas& owner = owner_of(b);
  const Term shared = shared_term(a, b);
  a = without(a, shared, owner);
  b = without(b, shared, owner);
  return b.is_number() ? floor_div(a, b) : owner.operation(Atom::Kind::floor_div, {a, b});
}

/// Division is monotone, so it moves inside min and max, where it can merge with other divisions.
std::optional<Dim> divide_extreme(Dim a, int64_t divisor) {
  const Term& term = a.formula()->terms[0];
  const Atom* atom = a.formula()->terms.size() == 1 ? lone_atom(term) : nullptr;
  if (atom == nullptr || term.coefficient < 0) return std::nullopt;
  if (atom->kind != Atom::Kind::min && atom->kind != Atom::Kind::max) return std::nullopt;
  std::vector<Dim> arguments = atom->arguments;
  for (Dim& x : arguments) x = floor_div(x * term.coefficient + a.offset(), divisor);
  return evaluate_atom(atom->kind, arguments);
}

/// `(x//e + y)//d` is `(x + e*y)//(e*d)`.
std::optional<Dim> merge_nested(Dim a, int64_t divisor) {
  for (const Term& term : a.formula()->terms) {
    const Atom* atom = lone_atom(term);
    if (atom == nullptr || atom->kind != Atom::Kind::floor_div || term.coefficient != 1) continue;
    const Dim inner = atom->arguments[1];
    if (!inner.is_number()) continue;
    const Dim rest = a - owner_of(a).product(term);
    return floor_div(atom->arguments[0] + inner * rest, inner * divisor);
  }
  return std::nullopt;
}

/// `a` has coefficients smaller than the divisor, and a constant in [0, divisor).
Dim divide_remainder(Dim a, int64_t divisor) {
  if (!a.is_formula()) return floor_div(a, divisor);
  if (a.formula()->terms[0].coefficient < 0) return -floor_div(Dim(divisor - 1) - a, divisor);
  if (const int64_t factor = std::gcd(common_factor(a), divisor); factor > 1) {
    return floor_div(floor_div(a, factor), divisor / factor);
  }
  if (const auto moved = divide_extreme(a, divisor)) return *moved;
  if (const auto merged = merge_nested(a, divisor)) return *merged;
  return owner_of(a).operation(Atom::Kind::floor_div, {a, divisor});
}

Dim divide_by_number(Dim a, int64_t divisor) {
  Sum whole;
  Sum remainder;
  for (const Term& term : a.formula()->terms) {
    whole.add(term.coefficient / divisor, term.factors);
    remainder.add(term.coefficient % divisor, term.factors);
  }
  const int64_t constant = a.offset() % divisor;
  whole.add(floor_quotient(a.offset(), divisor), Monomial{});
  remainder.add(constant < 0 ? constant + divisor : constant, Monomial{});
  Formulas& owner = owner_of(a);
  return whole.finish(owner) + divide_remainder(remainder.finish(owner), divisor);
}

}  // namespace

Dim floor_div(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown() || b == 0) return Dim::unknown();
  if (b == 1 || a == 0) return a;
  if (b == -1) return -a;
  if (b.is_formula()) return divide_by_formula(a, b);
  if (a.is_number()) return floor_quotient(a.offset(), b.offset());
  return b.offset() < 0 ? floor_div(-a, -b) : divide_by_number(a, b.offset());
}

Dim floor_mod(Dim a, Dim b) { return a - b * floor_div(a, b); }

Dim ceil_div(Dim a, Dim b) { return b == 1 ? a : -floor_div(-a, b); }

Dim truncating_div(Dim a, Dim b) {
  if (a.is_number() && b.is_number() && b != 0 && b != -1) return a.offset() / b.offset();
  if (range(b).max < 0) return -truncating_div(a, -b);
  if (range(b).min < 0) return Dim::unknown();
  return floor_div(max(a, 0), b) - floor_div(max(-a, 0), b);
}

}  // namespace shaper
