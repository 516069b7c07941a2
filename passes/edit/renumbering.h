#pragma once

#include <algorithm>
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
  /// Call once all are known.
  void number() {
    size_t next = 0;
    for (Key& id : new_ids_) id = id ? Key(next++) : id;
  }
  /// None for one that goes.
  Key operator()(Key id) const {
    return id.index() < new_ids_.size() ? new_ids_[id.index()] : Key{};
  }
  [[nodiscard]] const std::vector<Key>& new_ids() const { return new_ids_; }
  [[nodiscard]] bool keeps_all() const { return std::ranges::count(new_ids_, Key{}) == 0; }

  template <class Ids>
  [[nodiscard]] Ids all(Ids ids) const {
    for (Key& id : ids) id = (*this)(id);
    return ids;
  }

 private:
  std::vector<Key> new_ids_;
};

}  // namespace shaper
