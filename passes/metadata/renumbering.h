#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <utility>
#include <vector>

namespace shaper {

/// The ids that stay, and what becomes of them. They keep their order.
template <class Key>
class Renumbering {
 public:
  explicit Renumbering(size_t count) : new_ids_(count) {}

  /// False if it was kept already.
  bool keep(Key id) { return id && !std::exchange(new_ids_[id.index()], id); }
  /// Call once all are known. `first` are distinct and kept, and move to the front.
  void number(std::span<const Key> first = {}) {
    for (const Key id : first) new_ids_[id.index()] = {};
    size_t next = first.size();
    for (Key& id : new_ids_) {
      if (id) id = Key(next++);
    }
    for (size_t place = 0; place < first.size(); ++place)
      new_ids_[first[place].index()] = Key(place);
  }
  /// None for one that goes.
  Key operator()(Key id) const {
    return id.index() < new_ids_.size() ? new_ids_[id.index()] : Key{};
  }
  [[nodiscard]] const std::vector<Key>& new_ids() const { return new_ids_; }
  /// The ids that stay, in their new order.
  [[nodiscard]] std::vector<Key> kept() const {
    std::vector<Key> ids;
    std::ranges::copy_if(Key::first(new_ids_.size()), std::back_inserter(ids),
                         [&](Key id) { return static_cast<bool>((*this)(id)); });
    std::ranges::sort(ids, {}, std::ref(*this));
    return ids;
  }
  [[nodiscard]] bool changes_none() const {
    return std::ranges::equal(new_ids_, Key::first(new_ids_.size()));
  }

  template <class Ids>
  [[nodiscard]] Ids all(Ids ids) const {
    for (Key& id : ids) id = (*this)(id);
    return ids;
  }

 private:
  std::vector<Key> new_ids_;
};

}  // namespace shaper
