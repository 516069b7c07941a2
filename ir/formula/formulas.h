#pragma once

// The representation behind Dim. Outside ir/formula, only `Formulas` is of interest.

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <map>
#include <set>
#include <unordered_set>
#include <vector>

#include "ir/formula/dim.h"
#include "ir/formula/symbol.h"

namespace shaper {

class Formulas;

/// The most symbols and operations that one formula may spell out.
inline constexpr int formula_budget = 200;

/// A factor that polynomial arithmetic cannot look into.
struct Atom {
  enum class Kind : uint8_t { symbol, floor_div, min, max, broadcast };

  Kind kind = Kind::symbol;
  Symbol* symbol = nullptr;
  std::vector<Dim> arguments;  ///< Sorted, except for floor_div's two.
  int size = 1;                ///< Symbols and operations, nested ones included.
  int operations = 0;
};

/// A product of atoms, sorted; a power repeats its atom.
using Monomial = absl::InlinedVector<const Atom*, 3>;

struct Term {
  int64_t coefficient = 0;
  Monomial factors;
  friend bool operator==(const Term&, const Term&) = default;
};

/// A polynomial over atoms without a constant term; the highest degree comes first.
struct Formula {
  Formulas* owner = nullptr;
  std::vector<Term> terms;
  int size = 0;
  int operations = 0;

  mutable Range cached_range;
  mutable uint64_t cached_at = 0;
};

/// Structural orders, which do not depend on when a formula was made.
std::strong_ordering compare(Dim a, Dim b);
std::strong_ordering compare(const Atom& a, const Atom& b);
std::strong_ordering compare(const Monomial& a, const Monomial& b);

/// Owns a module's symbols and formulas, each of which exists once.
class Formulas {
 public:
  Formulas() = default;
  Formulas(const Formulas&) = delete;
  Formulas& operator=(const Formulas&) = delete;

  Symbol& symbol(const Site& site);
  void declare(Symbol& symbol, Range bounds) { change(symbol.declared, bounds); }
  void learn(Symbol& symbol, Range bounds) { change(symbol.learned, bounds); }
  /// Until a symbol is made, every Dim is a number or unknown.
  [[nodiscard]] bool empty() const { return symbols_.empty(); }
  /// Changes whenever some symbol's bounds do.
  [[nodiscard]] uint64_t epoch() const { return epoch_; }

  /// `terms` must be sorted and distinct, with no zero coefficient and no constant.
  Dim polynomial(std::vector<Term> terms, int64_t offset);
  /// An operation as it stands, or its value if the bounds leave only one.
  Dim operation(Atom::Kind kind, std::vector<Dim> arguments);
  Dim product(const Term& term) { return polynomial({term}, 0); }

 private:
  struct AtomOrder {
    bool operator()(const Atom& a, const Atom& b) const { return compare(a, b) < 0; }
  };
  struct ByTerms {
    size_t operator()(const Formula& formula) const;
    bool operator()(const Formula& a, const Formula& b) const { return a.terms == b.terms; }
  };

  void change(Range& bounds, Range to);
  Dim intern(Atom atom);

  std::map<Site, Symbol> symbols_;
  std::set<Atom, AtomOrder> atoms_;
  std::unordered_set<Formula, ByTerms, ByTerms> formulas_;
  uint64_t epoch_ = 1;
};

/// A sum in the making, with checked coefficients.
class Sum {
 public:
  void add(int64_t coefficient, Monomial factors);
  /// Adds `dim * coefficient * factors`.
  void add(Dim dim, int64_t coefficient, const Monomial& factors = {});
  Dim finish(Formulas& owner);

 private:
  std::vector<Term> terms_;
  bool overflowed_ = false;
};

/// The atom of a term of degree one, or null.
inline const Atom* lone_atom(const Term& term) {
  return term.factors.size() == 1 ? term.factors[0] : nullptr;
}

/// The owner of two Dims, of which at least one is a formula and neither is unknown.
inline Formulas& owner_of(Dim a, Dim b = 0) { return *(a.is_number() ? b : a).formula()->owner; }

/// The greatest common divisor of the coefficients, the constant term apart; 0 for a number.
int64_t common_factor(Dim dim);

/// Applies an operation to other arguments, simplifying.
Dim evaluate_atom(Atom::Kind kind, const std::vector<Dim>& arguments);

}  // namespace shaper
