// Formulas as Python expressions.

#include <algorithm>
#include <cctype>
#include <numeric>

#include "ir/formula/formulas.h"
#include "ir/support/format.h"

namespace shaper {
namespace {

/// Spells quotient symbols by their base: with `h == 32*q`, `8*q` is `h//4` and `64*q` is `2*h`.
Dim in_terms_of_bases(Dim dim) {
  if (!any_symbol(dim, [](Symbol& symbol) { return symbol.base != nullptr; })) return dim;
  Dim total = dim.offset();
  for (const Term& term : dim.formula()->terms) {
    int64_t coefficient = term.coefficient;
    Dim product = 1;
    for (const Atom* atom : term.factors) {
      const Symbol* symbol = atom->symbol;
      if (symbol == nullptr) {
        std::vector<Dim> arguments = atom->arguments;
        std::ranges::transform(arguments, arguments.begin(), in_terms_of_bases);
        product = product * evaluate_atom(atom->kind, arguments);
      } else if (symbol->base == nullptr) {
        product = product * symbol->dim;
      } else {
        const int64_t absorbed = std::gcd(coefficient, int64_t{symbol->site.slot});
        const int64_t divisor = symbol->site.slot / absorbed;
        product = product * (floor_div(symbol->base->dim, divisor) - symbol->remainder / divisor);
        coefficient /= absorbed;
      }
    }
    total = total + product * coefficient;
  }
  return total;
}

std::string spell(Dim dim);

std::string spell_operand(Dim dim) {
  std::string text = spell(dim);
  if (dim.is_number()) return text;
  const Term& first = dim.formula()->terms[0];
  const Atom* atom = lone_atom(first);
  const bool is_single = atom != nullptr && atom->kind != Atom::Kind::floor_div &&
                         dim == owner_of(dim).product({.coefficient = 1, .factors = {atom}});
  return is_single ? text : "(" + text + ")";
}

std::string spell(const Atom& atom) {
  if (atom.symbol != nullptr) return atom.symbol->name;
  const auto& arguments = atom.arguments;
  if (atom.kind == Atom::Kind::floor_div) {
    return fmt::format("{}//{}", spell_operand(arguments[0]), spell_operand(arguments[1]));
  }
  std::string text = spell(arguments[0]);
  for (size_t i = 1; i < arguments.size(); ++i) {
    text += "," + spell(arguments[i]);
    if (atom.kind == Atom::Kind::broadcast) text = fmt::format("broadcast({})", text);
  }
  if (atom.kind == Atom::Kind::broadcast) return text;
  return fmt::format("{}({})", atom.kind == Atom::Kind::min ? "min" : "max", text);
}

/// A term without its sign. `//` binds as `*` and more loosely than a leading `-`.
std::string spell_magnitude(const Term& term, bool after_leading_minus) {
  const int64_t magnitude = std::abs(term.coefficient);
  const bool alone = magnitude == 1 && term.factors.size() == 1 && !after_leading_minus;
  std::string text = magnitude == 1 ? "" : std::to_string(magnitude);
  for (const Atom* atom : term.factors) {
    if (!text.empty()) text += '*';
    text += atom->kind == Atom::Kind::floor_div && !alone ? "(" + spell(*atom) + ")" : spell(*atom);
  }
  return text;
}

std::string spell(Dim dim) {
  if (dim.is_unknown()) return "?";
  if (dim.is_number()) return std::to_string(dim.offset());
  std::vector<Term> terms = dim.formula()->terms;
  std::ranges::stable_partition(terms, [](const Term& term) { return term.coefficient > 0; });
  const bool offset_leads = terms[0].coefficient < 0 && dim.offset() > 0;
  std::string text = offset_leads ? std::to_string(dim.offset()) : "";
  for (const Term& term : terms) {
    const bool first = text.empty();
    if (term.coefficient < 0 || !first) text += term.coefficient < 0 ? '-' : '+';
    text += spell_magnitude(term, first && term.coefficient < 0);
  }
  return offset_leads || dim.offset() == 0 ? text : fmt::format("{}{:+}", text, dim.offset());
}

}  // namespace

std::string to_string(Dim dim) { return spell(in_terms_of_bases(dim)); }

bool is_symbol_name(std::string_view name) {
  constexpr std::string_view reserved =
      " False None True and as assert async await break broadcast class continue def del elif else"
      " except finally for from global if import in is lambda max min nonlocal not or pass raise"
      " return try while with yield ";
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::ranges::all_of(name,
                             [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }) &&
         reserved.find(fmt::format(" {} ", name)) == std::string_view::npos;
}

}  // namespace shaper
