#pragma once

#include <functional>
#include <queue>
#include <vector>

namespace shaper::resize {

/// What waits to be done. The least comes out first, and just once however often it was added.
template <class Item>
class Agenda {
 public:
  [[nodiscard]] bool empty() const { return items_.empty(); }
  void add(Item item) { items_.push(item); }

  Item take() {
    const Item first = items_.top();
    while (!items_.empty() && items_.top() == first) items_.pop();
    return first;
  }

 private:
  std::priority_queue<Item, std::vector<Item>, std::greater<>> items_;
};

}  // namespace shaper::resize
