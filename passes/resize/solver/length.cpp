#include "passes/resize/solver/length.h"

#include "ir/formula/condition.h"

namespace shaper::resize {
namespace {

using Kind = Length::Kind;

/// The old size and the formula of all but the first of a product's parts.
std::pair<Dim, Dim> inner_sizes(std::span<const Length* const> parts) {
  std::pair<Dim, Dim> sizes{1, 1};
  for (const Length* part : parts.subspan(1))
    sizes = {sizes.first * part->old, sizes.second * part->formula};
  return sizes;
}

std::optional<Dim> position_in_product(std::span<const Length* const> parts, Dim position,
                                       Anchor anchor) {
  if (parts.size() == 1) return new_position(*parts[0], position, anchor);
  const auto [old_block, block] = inner_sizes(parts);
  const auto outer = new_position(*parts[0], floor_div(position, old_block), anchor);
  const auto inner = position_in_product(parts.subspan(1), floor_mod(position, old_block), anchor);
  return outer && inner ? std::optional(*outer * block + *inner) : std::nullopt;
}

std::optional<Dim> position_in_sum(const LengthList& parts, Dim position, Anchor anchor) {
  Dim before = 0;
  for (const Length* part : parts) {
    if (proven(at_most(position, part->old))) {
      const auto inside = new_position(*part, position, anchor);
      return inside ? std::optional(before + *inside) : std::nullopt;
    }
    if (!proven(at_least(position, part->old))) break;
    position = position - part->old;
    before = before + part->formula;
  }
  return std::nullopt;
}

std::optional<Dim> position_as_share(const Length& length, Dim position, Dim (*divide)(Dim, Dim)) {
  constexpr std::array<std::pair<int64_t, int64_t>, 5> shares{
      {{1, 2}, {1, 3}, {2, 3}, {1, 4}, {3, 4}}};
  for (const auto& [above, below] : shares) {
    if (divide(length.old * above, below) == position) return divide(length.formula * above, below);
  }
  return std::nullopt;
}

std::optional<Dim> anchored_position(const Length& length, Dim position, Anchor anchor) {
  const Dim from_back = length.old - position;
  const Dim at_back = length.formula - from_back;
  const bool is_long = proven(at_least(length.old, 3));
  switch (anchor) {
    case Anchor::none: return std::nullopt;
    case Anchor::edge:
      if (!is_long || (position != 1 && from_back != 1)) return std::nullopt;
      return position == 1 ? position : at_back;
    case Anchor::nearer: return proven(at_most(position, from_back)) ? position : at_back;
    case Anchor::start: return position;
    case Anchor::end: return at_back;
    case Anchor::share: return position_as_share(length, position, floor_div);
    case Anchor::share_up: break;
  }
  return position_as_share(length, position, ceil_div);
}

/// No tensor has a size at such a site.
constexpr uint32_t no_graph = UINT32_MAX;

}  // namespace

std::optional<Dim> new_position(const Length& length, Dim position, Anchor anchor) {
  if (!length.follows || position == 0) return position;
  if (position == length.old) return length.formula;
  if (length.kind == Kind::sum) return position_in_sum(length.parts, position, anchor);
  if (length.kind == Kind::product) return position_in_product(length.parts, position, anchor);
  const auto anchored = anchored_position(length, position, anchor);
  return anchored || length.changes || anchor > Anchor::edge ? anchored : position;
}

LengthList earlier_lengths(const Length& length, Dim old) {
  LengthList found;
  // The bound keeps the time linear in very deep models.
  constexpr int most_steps = 4096;
  const Length* earlier = &length;
  for (int step = 0; earlier != nullptr && step < most_steps; ++step, earlier = earlier->source) {
    if (earlier->old != old) continue;
    if (!found.empty() && found.back()->formula == earlier->formula) found.pop_back();
    found.push_back(earlier);
  }
  std::ranges::reverse(found);
  return found;
}

Dim Lengths::stand_in_for(Dim size) {
  if (!size.is_number()) return size;
  values_.push_back(size);
  const Site site{.graph = no_graph, .index = static_cast<uint32_t>(values_.size() - 1)};
  return formulas_->symbol(site).dim;
}

Dim Lengths::now(Dim formula) const {
  if (values_.empty() || !formula.is_formula()) return formula;
  return substitute(formula, [&](const Symbol& symbol) {
    return symbol.site.graph == no_graph ? values_[symbol.site.index] : symbol.dim;
  });
}

Length* Lengths::keep(Length length) {
  // A new symbol takes the place of a formula long before that could outgrow its budget.
  constexpr int longest = formula_budget / 8;
  const Dim formula = length.formula;
  if (formula.is_unknown() || (formula.is_formula() && formula.formula()->size > longest))
    length.formula = stand_in_for(length.now);
  return &lengths_.emplace_back(std::move(length));
}

const Length* Lengths::given(Dim old, Dim now, size_t input_axis) {
  if (old == now) return unchanged(old);
  Length* length = plain(old, stand_in_for(now));
  length->root = length;
  length->input_axis = input_axis;
  return length;
}

Length* Lengths::plain(Dim old, Dim formula, const Length* source) {
  Length length{.old = old, .formula = formula, .now = now(formula), .source = source};
  length.follows = formula != old;
  length.changes = length.now != old;
  if (length.follows && source != nullptr) {
    length.root = source->root;
    length.input_axis = source->input_axis;
  }
  return keep(std::move(length));
}

[[gnu::noinline]] const Length* Lengths::unchanged(Dim size) {
  if (!size.is_number()) return plain(size, size);
  const Length*& known = unchanged_[size.offset()];
  if (known == nullptr) known = plain(size, size);
  return known;
}

const Length* Lengths::combined(Kind kind, const LengthList& parts) {
  if (parts.size() == 1) return parts[0];
  const bool adds = kind == Kind::sum;
  const Dim neutral = adds ? 0 : 1;
  Length whole{.old = neutral, .formula = neutral, .now = neutral, .kind = kind};
  for (const Length* part : parts) {
    for (Dim Length::* const size : {&Length::old, &Length::formula, &Length::now})
      whole.*size = adds ? whole.*size + part->*size : whole.*size * part->*size;
    if (part->follows) {
      whole.root = whole.follows && whole.root != part->root ? nullptr : part->root;
      whole.input_axis = part->input_axis;
      whole.source = part;
    }
    whole.follows |= part->follows;
    whole.changes |= part->changes;
    if (part->kind == kind) {
      whole.parts.insert(whole.parts.end(), part->parts.begin(), part->parts.end());
    } else if (adds ? part->old != 0 : part->old != 1 || part->follows) {
      whole.parts.push_back(part);
    }
  }
  if (!whole.follows) return unchanged(whole.old);
  // Chains of joins would otherwise take quadratic time.
  constexpr size_t most_parts = 64;
  if (whole.parts.size() > most_parts) whole.parts = parts;
  return whole.parts.size() == 1 ? whole.parts[0] : keep(std::move(whole));
}

const Length* Lengths::product(const LengthList& parts) { return combined(Kind::product, parts); }

const Length* Lengths::sum(const LengthList& parts) { return combined(Kind::sum, parts); }

const Length* Lengths::section(const Length& whole, Dim begin, Dim end) {
  if (begin == 0 && end == whole.old) return &whole;
  const auto first = new_position(whole, begin);
  const auto last = new_position(whole, end);
  if (!first || !last) return nullptr;
  if (whole.kind == Kind::sum) {
    LengthList pieces;
    Dim at = 0;
    for (const Length* part : whole.parts) {
      const Dim from = clamp(begin - at, 0, part->old);
      const Dim to = clamp(end - at, 0, part->old);
      if (from != to) pieces.push_back(section(*part, from, to));
      at = at + part->old;
    }
    if (std::ranges::count(pieces, nullptr) == 0) return sum(pieces);
  }
  if (whole.kind == Kind::product && !whole.parts[0]->follows) {
    const Dim block = inner_sizes(whole.parts).first;
    if (proven(divides(block, begin)) && proven(divides(block, end))) {
      LengthList parts = whole.parts;
      parts[0] = unchanged(floor_div(end - begin, block));
      return product(parts);
    }
  }
  return plain(end - begin, *last - *first, &whole);
}

LengthList Lengths::factors(const Length& length) {
  if (length.kind == Kind::plain) return {&length};
  const LengthList& parts = length.parts;
  LengthList list;
  const auto add = [&](const Length* part) {
    std::ranges::copy(factors(*part), std::back_inserter(list));
  };
  if (length.kind == Kind::product) {
    std::ranges::for_each(parts, add);
    return list;
  }
  const auto is_as_first = [&](const Length* part) {
    return part->old == parts[0]->old && part->now == parts[0]->now;
  };
  if (!std::ranges::all_of(parts, is_as_first)) return {&length};
  add(unchanged(std::ssize(parts)));
  add(parts[0]);
  return list;
}

}  // namespace shaper::resize
