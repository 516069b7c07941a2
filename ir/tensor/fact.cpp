#include "ir/tensor/fact.h"

#include <algorithm>
#include <bit>

namespace shaper {

bool Element::identical(const Element& other) const {
  return dim.identical(other.dim) &&
         std::bit_cast<uint64_t>(scale) == std::bit_cast<uint64_t>(other.scale);
}

Contents integer_contents(std::span<const Dim> values) {
  Elements elements(values.size());
  std::ranges::transform(values, elements.begin(), [](Dim dim) { return Element{.dim = dim}; });
  return share(std::move(elements));
}

bool Fact::identical(const Fact& other) const {
  if (type != other.type || visited != other.visited) return false;
  if (shape.has_value() != other.shape.has_value() || !contents != !other.contents) return false;
  return (!shape || std::equal(shape->begin(), shape->end(), other.shape->begin(),
                               other.shape->end(), [](Dim a, Dim b) { return a.identical(b); })) &&
         (!contents || std::ranges::equal(*contents, *other.contents, &Element::identical));
}

bool Fact::has_formula() const {
  return (shape && std::ranges::any_of(*shape, &Dim::is_formula)) ||
         (contents && std::ranges::any_of(*contents, &Dim::is_formula, &Element::dim));
}

void Fact::transform(const std::function<Dim(Dim)>& change) {
  if (shape) std::ranges::transform(*shape, shape->begin(), change);
  if (!contents) return;
  Elements elements = *contents;
  for (Element& element : elements) element.dim = change(element.dim);
  contents = share(std::move(elements));
}

Fact join(const Fact& a, const Fact& b) {
  Fact result{.type = a.type, .visited = true};
  if (!a.shape || !b.shape || a.shape->size() != b.shape->size()) return result;
  result.shape = a.shape;
  std::ranges::transform(*a.shape, *b.shape, result.shape->begin(),
                         [](Dim x, Dim y) { return x == y ? x : Dim::unknown(); });
  if (a.contents && b.contents && a.shape == b.shape && a.type == b.type) {
    Elements elements(a.contents->size());
    std::ranges::transform(*a.contents, *b.contents, elements.begin(),
                           [](auto& x, auto& y) { return x.identical(y) ? x : Element{}; });
    result.contents = share(std::move(elements));
  }
  return result;
}

std::string to_string(const Fact& fact) {
  return std::string(short_name_of(fact.type)) + to_string(fact.shape);
}

}  // namespace shaper
