#include "passes/resize/solver/length.h"

#include "ir/formula/condition.h"

namespace shaper::resize {
namespace {

using Kind = Length::Kind;

/// The old and new size of all but the first of a product's parts.
std::pair<Dim, Dim> inner_sizes(std::span<const Length* const> parts) {
  std::pair<Dim, Dim> sizes{1, 1};
  for (const Length* part : parts.subspan(1))
    sizes = {sizes.first * part->old, sizes.second * part->now};
  return sizes;
}

std::optional<Dim> position_in_product(std::span<const Length* const> parts, Dim position,
                                       Guessing guessing) {
  if (parts.size() == 1) return new_position(*parts[0], position, guessing);
  const auto [old_block, block] = inner_sizes(parts);
  const auto outer = new_position(*parts[0], floor_div(position, old_block), guessing);
  const auto inner =
      position_in_product(parts.subspan(1), floor_mod(position, old_block), guessing);
  return outer && inner ? std::optional(*outer * block + *inner) : std::nullopt;
}

std::optional<Dim> position_in_sum(const LengthList& parts, Dim position, Guessing guessing) {
  Dim before = 0;
  for (const Length* part : parts) {
    if (proven(at_most(position, part->old))) {
      const auto inside = new_position(*part, position, guessing);
      return inside ? std::optional(before + *inside) : std::nullopt;
    }
    if (!proven(at_least(position, part->old))) break;
    position = position - part->old;
    before = before + part->now;
  }
  return std::nullopt;
}

std::optional<Dim> position_from_nearest_end(const Length& length, Dim position) {
  // The middle third could as well be a share of the axis, or one of many unrolled steps.
  if (proven(at_most(3 * position, length.old))) return position;
  const Dim from_back = length.old - position;
  if (proven(at_most(3 * from_back, length.old))) return length.now - from_back;
  return std::nullopt;
}

}  // namespace

std::optional<Dim> new_position(const Length& length, Dim position, Guessing guessing) {
  if (!length.changes || position == 0) return position;
  if (position == length.old) return length.now;
  if (length.kind == Kind::sum) return position_in_sum(length.parts, position, guessing);
  if (length.kind == Kind::product) return position_in_product(length.parts, position, guessing);
  return guessing == Guessing::never ? std::nullopt : position_from_nearest_end(length, position);
}

const Length* Lengths::plain(Dim old, Dim now, const Length* source) {
  return &lengths_.emplace_back(
      Length{.old = old, .now = now, .changes = old != now, .source = source});
}

const Length* Lengths::combined(Kind kind, const LengthList& parts) {
  if (parts.size() == 1) return parts[0];
  const bool adds = kind == Kind::sum;
  Length whole{.old = adds ? 0 : 1, .now = adds ? 0 : 1, .kind = kind};
  for (const Length* part : parts) {
    whole.old = adds ? whole.old + part->old : whole.old * part->old;
    whole.now = adds ? whole.now + part->now : whole.now * part->now;
    whole.changes |= part->changes;
    if (part->changes) whole.source = part;
    if (part->kind == kind) {
      whole.parts.insert(whole.parts.end(), part->parts.begin(), part->parts.end());
    } else if (adds ? part->old != 0 : part->old != 1 || part->changes) {
      whole.parts.push_back(part);
    }
  }
  if (!whole.changes) return unchanged(whole.old);
  // Chains of joins would otherwise take quadratic time.
  constexpr size_t most_parts = 64;
  if (whole.parts.size() > most_parts) whole.parts = parts;
  return whole.parts.size() == 1 ? whole.parts[0] : &lengths_.emplace_back(std::move(whole));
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
  if (whole.kind == Kind::product && !whole.parts[0]->changes) {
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
