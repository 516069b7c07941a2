#pragma once

#include <map>
#include <ranges>
#include <vector>

namespace shaper {

/// The items with equal keys, in the order in which each key first appears.
template <std::ranges::range Items>
auto group_in_order(const Items& items, auto key) {
  using Item = std::ranges::range_value_t<Items>;
  std::vector<std::vector<const Item*>> groups;
  std::map<decltype(key(std::declval<const Item&>())), size_t> places;
  for (const Item& item : items) {
    const auto [place, is_new] = places.try_emplace(key(item), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(&item);
  }
  return groups;
}

}  // namespace shaper
