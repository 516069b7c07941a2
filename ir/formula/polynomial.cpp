// Sums and products of Dims, and walks over their symbols.

#include <algorithm>
#include <numeric>

#include "ir/formula/formulas.h"

namespace shaper {
namespace {

Dim with_offset(Dim dim, int64_t offset) {
  return dim.is_number() ? Dim(offset) : Dim(*dim.formula(), offset);
}

Dim combine(Dim a, Dim b, int64_t sign) {
  Sum sum;
  sum.add(a, 1);
  sum.add(b, sign);
  return sum.finish(owner_of(a, b));
}

}  // namespace

Dim operator+(Dim a, Dim b) {
  int64_t offset = 0;
  if (a.is_unknown() || b.is_unknown() || __builtin_add_overflow(a.offset(), b.offset(), &offset)) {
    return Dim::unknown();
  }
  if (a.is_number()) return with_offset(b, offset);
  return b.is_number() ? with_offset(a, offset) : combine(a, b, 1);
}

Dim operator-(Dim a, Dim b) {
  int64_t offset = 0;
  if (a.is_unknown() || b.is_unknown() || __builtin_sub_overflow(a.offset(), b.offset(), &offset)) {
    return Dim::unknown();
  }
  if (a.formula() == b.formula()) return offset;
  return b.is_number() ? with_offset(a, offset) : combine(a, b, -1);
}

Dim operator-(Dim a) { return Dim(0) - a; }

Dim multiply_out(Dim a, Dim b) {
  if (a == 0 || b == 1) return a;
  if (b == 0 || a == 1) return b;
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();

  Sum sum;
  sum.add(a, b.offset());
  if (b.is_formula()) {
    // Multiplying out what cannot fit the budget would only waste time.
    if (a.is_formula() && a.formula()->terms.size() * b.formula()->terms.size() > formula_budget) {
      return Dim::unknown();
    }
    for (const Term& term : b.formula()->terms) sum.add(a, term.coefficient, term.factors);
  }
  return sum.finish(owner_of(a, b));
}

Dim choose(Dim flag, Dim a, Dim b) {
  if (flag == 1 || a == b) return a;
  return flag == 0 ? b : b + flag * (a - b);
}

std::optional<int64_t> period(Dim dim, int64_t limit) {
  int64_t multiple = 1;
  if (!dim.is_formula()) return multiple;
  for (const Term& term : dim.formula()->terms) {
    for (const Atom* atom : term.factors) {
      if (atom->kind != Atom::Kind::floor_div) continue;
      const auto inner = period(atom->arguments[0], limit);
      const auto divisor = atom->arguments[1].number();
      if (!inner || !divisor || *divisor > limit) return std::nullopt;
      multiple = std::lcm(multiple, *inner * *divisor);
      if (multiple > limit) return std::nullopt;
    }
  }
  return multiple;
}

int64_t largest_coefficient(Dim dim) {
  int64_t largest = 0;
  if (!dim.is_formula()) return largest;
  for (const Term& term : dim.formula()->terms)
    largest = std::max(largest, std::abs(term.coefficient));
  return largest;
}

bool is_linear(Dim dim) {
  if (!dim.is_formula()) return dim.is_number();
  return dim.formula()->operations == 0 && dim.formula()->terms[0].factors.size() == 1;
}

Symbol* as_symbol(Dim dim) {
  if (!dim.is_formula() || dim.formula()->size != 1) return nullptr;
  Symbol* symbol = dim.formula()->terms[0].factors[0]->symbol;
  return symbol != nullptr && symbol->dim == dim ? symbol : nullptr;
}

bool any_symbol(Dim dim, const std::function<bool(Symbol&)>& test) {
  if (!dim.is_formula()) return false;
  for (const Term& term : dim.formula()->terms) {
    for (const Atom* atom : term.factors) {
      if (atom->symbol != nullptr && test(*atom->symbol)) return true;
      if (std::ranges::any_of(atom->arguments, [&](Dim d) { return any_symbol(d, test); })) {
        return true;
      }
    }
  }
  return false;
}

void for_each_symbol(Dim dim, const std::function<void(Symbol&)>& visit) {
  any_symbol(dim, [&](Symbol& symbol) {
    visit(symbol);
    return false;
  });
}

Dim evaluate_atom(Atom::Kind kind, const std::vector<Dim>& arguments) {
  Dim (*operation)(Dim, Dim) = floor_div;
  if (kind == Atom::Kind::min) operation = min;
  if (kind == Atom::Kind::max) operation = max;
  if (kind == Atom::Kind::broadcast) operation = broadcast;
  return std::accumulate(arguments.begin() + 1, arguments.end(), arguments.front(), operation);
}

Dim substitute(Dim dim, const std::function<Dim(Symbol&)>& replacement) {
  if (!dim.is_formula()) return dim;
  const auto replaced = [&](const Atom& atom) {
    if (atom.symbol != nullptr) return replacement(*atom.symbol);
    std::vector<Dim> arguments = atom.arguments;
    for (Dim& argument : arguments) argument = substitute(argument, replacement);
    return evaluate_atom(atom.kind, arguments);
  };
  Dim total = dim.offset();
  for (const Term& term : dim.formula()->terms) {
    Dim product = term.coefficient;
    for (const Atom* atom : term.factors) product = product * replaced(*atom);
    total = total + product;
  }
  return total;
}

}  // namespace shaper
