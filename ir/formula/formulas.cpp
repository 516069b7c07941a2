#include "ir/formula/formulas.h"

#include <algorithm>
#include <numeric>

namespace shaper {

const Formula Dim::unknown_formula{};

namespace {

template <class Items, class Compare>
std::strong_ordering compare_each(const Items& a, const Items& b, Compare by) {
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), by);
}

std::strong_ordering compare_terms(const Term& a, const Term& b) {
  const auto order = compare(a.factors, b.factors);
  return order != 0 ? order : a.coefficient <=> b.coefficient;
}

}  // namespace

std::strong_ordering compare(Dim a, Dim b) {
  if (a.formula() == b.formula()) return a.offset() <=> b.offset();
  if (a.is_number() || b.is_number())
    return a.is_number() ? std::strong_ordering::greater : std::strong_ordering::less;
  return compare_each(a.formula()->terms, b.formula()->terms, compare_terms);
}

std::strong_ordering compare(const Atom& a, const Atom& b) {
  if (&a == &b) return std::strong_ordering::equal;
  if (a.kind != b.kind) return a.kind <=> b.kind;
  if (a.kind == Atom::Kind::symbol) return a.symbol->site <=> b.symbol->site;
  return compare_each(a.arguments, b.arguments, [](Dim x, Dim y) { return compare(x, y); });
}

// Graded lexicographic order, which multiplication preserves: long division relies on that.
std::strong_ordering compare(const Monomial& a, const Monomial& b) {
  if (a.size() != b.size()) return b.size() <=> a.size();
  return compare_each(a, b, [](const Atom* x, const Atom* y) { return compare(*x, *y); });
}

size_t Formulas::ByTerms::operator()(const Formula& formula) const {
  constexpr size_t prime = 1099511628211;
  size_t hash = 0;
  for (const Term& term : formula.terms) {
    hash = (hash ^ static_cast<size_t>(term.coefficient)) * prime;
    for (const Atom* atom : term.factors) hash = (hash ^ std::hash<const Atom*>{}(atom)) * prime;
  }
  return hash;
}

Symbol& Formulas::symbol(const Site& site) {
  const auto [entry, is_new] = symbols_.try_emplace(site);
  Symbol& symbol = entry->second;
  if (is_new) {
    symbol.site = site;
    symbol.dim = intern({.symbol = &symbol});
  }
  return symbol;
}

void Formulas::change(Range& bounds, Range to) {
  if (bounds == to) return;
  bounds = to;
  ++epoch_;
}

Dim Formulas::intern(Atom atom) {
  return product({.coefficient = 1, .factors = {&*atoms_.insert(std::move(atom)).first}});
}

Dim Formulas::polynomial(std::vector<Term> terms, int64_t offset) {
  if (terms.empty()) return offset;
  Formula formula{.owner = this, .terms = std::move(terms)};
  for (const Term& term : formula.terms) {
    // A coefficient must be safe to negate.
    if (term.coefficient == Range::lowest) return Dim::unknown();
    for (const Atom* atom : term.factors) {
      formula.size += atom->size;
      formula.operations += atom->operations;
    }
  }
  if (formula.size > formula_budget) return Dim::unknown();
  return {*formulas_.insert(std::move(formula)).first, offset};
}

Dim Formulas::operation(Atom::Kind kind, std::vector<Dim> arguments) {
  Atom atom{.kind = kind, .arguments = std::move(arguments), .operations = 1};
  for (const Dim argument : atom.arguments) {
    if (argument.is_unknown()) return argument;
    if (argument.is_number()) continue;
    atom.size += argument.formula()->size;
    atom.operations += argument.formula()->operations;
  }
  const Dim result = intern(std::move(atom));
  const Range bounds = range(result);
  return bounds.min == bounds.max ? Dim(bounds.min) : result;
}

void Sum::add(int64_t coefficient, Monomial factors) {
  if (coefficient == 0) return;
  std::ranges::sort(factors, [](const Atom* a, const Atom* b) { return compare(*a, *b) < 0; });
  terms_.push_back({.coefficient = coefficient, .factors = std::move(factors)});
}

void Sum::add(Dim dim, int64_t coefficient, const Monomial& factors) {
  overflowed_ |= dim.is_unknown();
  const auto add_product = [&](int64_t own_coefficient, Monomial own_factors) {
    overflowed_ |= __builtin_mul_overflow(own_coefficient, coefficient, &own_coefficient);
    own_factors.insert(own_factors.end(), factors.begin(), factors.end());
    add(own_coefficient, std::move(own_factors));
  };
  if (dim.offset() != 0) add_product(dim.offset(), {});
  if (!dim.is_formula()) return;
  for (const Term& term : dim.formula()->terms) add_product(term.coefficient, term.factors);
}

Dim Sum::finish(Formulas& owner) {
  std::ranges::sort(terms_, [](const Term& a, const Term& b) { return compare_terms(a, b) < 0; });
  std::vector<Term> merged;
  int64_t offset = 0;
  for (Term& term : terms_) {
    if (term.factors.empty()) {
      overflowed_ |= __builtin_add_overflow(offset, term.coefficient, &offset);
    } else if (!merged.empty() && merged.back().factors == term.factors) {
      int64_t& total = merged.back().coefficient;
      overflowed_ |= __builtin_add_overflow(total, term.coefficient, &total);
    } else {
      merged.push_back(std::move(term));
    }
  }
  if (overflowed_) return Dim::unknown();
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  return owner.polynomial(std::move(merged), offset);
}

int64_t common_factor(Dim dim) {
  int64_t factor = 0;
  if (!dim.is_formula()) return factor;
  for (const Term& term : dim.formula()->terms) factor = std::gcd(factor, term.coefficient);
  return factor;
}

}  // namespace shaper
