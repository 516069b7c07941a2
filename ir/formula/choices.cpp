// The operations that pick one of their arguments: min, max and broadcast.

#include <algorithm>

#include "ir/formula/formulas.h"

namespace shaper {
namespace {

/// Adds the alternatives that `dim` picks from: `2*max(x,y)+1` is `max(2*x+1,2*y+1)`.
void add_alternatives(Dim dim, Atom::Kind kind, std::vector<Dim>& alternatives) {
  if (dim.is_formula() && dim.formula()->terms.size() == 1) {
    const Term& term = dim.formula()->terms[0];
    const Atom* atom = lone_atom(term);
    const bool distributes = kind == Atom::Kind::broadcast
                                 ? term.coefficient == 1 && dim.offset() == 0
                                 : term.coefficient > 0;
    if (atom != nullptr && atom->kind == kind && distributes) {
      for (const Dim x : atom->arguments)
        alternatives.push_back(x * term.coefficient + dim.offset());
      return;
    }
  }
  alternatives.push_back(dim);
}

std::vector<Dim> sorted_alternatives(Dim a, Dim b, Atom::Kind kind) {
  std::vector<Dim> alternatives;
  add_alternatives(a, kind, alternatives);
  add_alternatives(b, kind, alternatives);
  if (std::ranges::any_of(alternatives, &Dim::is_unknown)) return {Dim::unknown()};
  std::ranges::sort(alternatives, [](Dim x, Dim y) { return compare(x, y) < 0; });
  alternatives.erase(std::ranges::unique(alternatives).begin(), alternatives.end());
  return alternatives;
}

Dim choice(Atom::Kind kind, std::vector<Dim> alternatives, Formulas& owner) {
  return alternatives.size() == 1 ? alternatives[0]
                                  : owner.operation(kind, std::move(alternatives));
}

Dim extreme(Atom::Kind kind, Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  const auto beats = [kind](Dim x, Dim y) {
    if (kind == Atom::Kind::min) std::swap(x, y);
    return range(x).min >= range(y).max || range(x - y).min >= 0;
  };
  if (a.is_number() && b.is_number()) {
    return (a.offset() < b.offset()) == (kind == Atom::Kind::min) ? a : b;
  }
  if (beats(a, b)) return a;
  if (beats(b, a)) return b;

  std::vector<Dim> kept;
  for (const Dim next : sorted_alternatives(a, b, kind)) {
    if (std::ranges::any_of(kept, [&](Dim x) { return beats(x, next); })) continue;
    std::erase_if(kept, [&](Dim x) { return beats(next, x); });
    kept.push_back(next);
  }
  return choice(kind, std::move(kept), owner_of(a, b));
}

bool never_one(Dim size) {
  const int64_t step = common_factor(size);
  return !range(size).contains(1) || (step > 1 && floor_mod(size.offset(), step) != 1);
}

}  // namespace

Dim min(Dim a, Dim b) { return extreme(Atom::Kind::min, a, b); }

Dim max(Dim a, Dim b) { return extreme(Atom::Kind::max, a, b); }

bool is_broadcast_of(Dim whole, Dim size) {
  constexpr auto kind = Atom::Kind::broadcast;
  return whole.is_formula() && size.is_formula() &&
         sorted_alternatives(whole, size, kind) == sorted_alternatives(whole, whole, kind);
}

Dim broadcast(Dim a, Dim b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  // Beside a size that is not 1, the other can only be 1 or the same.
  if (a.is_number()) return a;
  if (b.is_number()) return b;
  if (never_one(a)) return a;
  if (never_one(b)) return b;
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  constexpr auto kind = Atom::Kind::broadcast;
  return choice(kind, sorted_alternatives(a, b, kind), owner_of(a));
}

}  // namespace shaper
