#include "passes/resize/solver/extent.h"

#include "ir/formula/condition.h"

namespace shaper::resize {
namespace {

using Kind = Extent::Kind;

/// The old and new size of all but the first of a product's parts.
std::pair<Dim, Dim> inner_sizes(std::span<const Extent* const> parts) {
  std::pair<Dim, Dim> sizes{1, 1};
  for (const Extent* part : parts.subspan(1))
    sizes = {sizes.first * part->old, sizes.second * part->now};
  return sizes;
}

std::optional<Dim> position_in_product(std::span<const Extent* const> parts, Dim position,
                                       Guessing guessing) {
  if (parts.size() == 1) return new_position(*parts[0], position, guessing);
  const auto [old_block, block] = inner_sizes(parts);
  const auto outer = new_position(*parts[0], floor_div(position, old_block), guessing);
  const auto inner =
      position_in_product(parts.subspan(1), floor_mod(position, old_block), guessing);
  return outer && inner ? std::optional(*outer * block + *inner) : std::nullopt;
}

std::optional<Dim> position_in_sum(const ExtentList& parts, Dim position, Guessing guessing) {
  Dim before = 0;
  for (const Extent* part : parts) {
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

std::optional<Dim> position_from_nearest_end(const Extent& extent, Dim position) {
  // The middle third could as well be a share of the axis, or one of many unrolled steps.
  if (proven(at_most(3 * position, extent.old))) return position;
  const Dim from_back = extent.old - position;
  if (proven(at_most(3 * from_back, extent.old))) return extent.now - from_back;
  return std::nullopt;
}

}  // namespace

std::optional<Dim> new_position(const Extent& extent, Dim position, Guessing guessing) {
  if (!extent.changes || position == 0) return position;
  if (position == extent.old) return extent.now;
  if (extent.kind == Kind::sum) return position_in_sum(extent.parts, position, guessing);
  if (extent.kind == Kind::product) return position_in_product(extent.parts, position, guessing);
  return guessing == Guessing::never ? std::nullopt : position_from_nearest_end(extent, position);
}

const Extent* Extents::plain(Dim old, Dim now, const Extent* source) {
  return &extents_.emplace_back(
      Extent{.old = old, .now = now, .changes = old != now, .source = source});
}

const Extent* Extents::combined(Kind kind, const ExtentList& parts) {
  if (parts.size() == 1) return parts[0];
  const bool adds = kind == Kind::sum;
  Extent whole{.old = adds ? 0 : 1, .now = adds ? 0 : 1, .kind = kind};
  for (const Extent* part : parts) {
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
  return whole.parts.size() == 1 ? whole.parts[0] : &extents_.emplace_back(std::move(whole));
}

const Extent* Extents::product(const ExtentList& parts) { return combined(Kind::product, parts); }

const Extent* Extents::sum(const ExtentList& parts) { return combined(Kind::sum, parts); }

const Extent* Extents::section(const Extent& whole, Dim begin, Dim end) {
  if (begin == 0 && end == whole.old) return &whole;
  const auto first = new_position(whole, begin);
  const auto last = new_position(whole, end);
  if (!first || !last) return nullptr;
  if (whole.kind == Kind::sum) {
    ExtentList pieces;
    Dim at = 0;
    for (const Extent* part : whole.parts) {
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
      ExtentList parts = whole.parts;
      parts[0] = unchanged(floor_div(end - begin, block));
      return product(parts);
    }
  }
  return plain(end - begin, *last - *first, &whole);
}

ExtentList Extents::factors(const Extent& extent) {
  if (extent.kind == Kind::plain) return {&extent};
  const ExtentList& parts = extent.parts;
  ExtentList list;
  const auto add = [&](const Extent* part) {
    std::ranges::copy(factors(*part), std::back_inserter(list));
  };
  if (extent.kind == Kind::product) {
    std::ranges::for_each(parts, add);
    return list;
  }
  const auto is_as_first = [&](const Extent* part) {
    return part->old == parts[0]->old && part->now == parts[0]->now;
  };
  if (!std::ranges::all_of(parts, is_as_first)) return {&extent};
  add(unchanged(std::ssize(parts)));
  add(parts[0]);
  return list;
}

}  // namespace shaper::resize
