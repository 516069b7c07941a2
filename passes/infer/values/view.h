#pragma once

#include <functional>

#include "ir/fact.h"

namespace shaper {

/// One position for each axis of a tensor.
using Index = PerAxis<int64_t>;

/// The elements of a tensor of static shape, by index. What lies outside it is unknown.
class View {
 public:
  View() = default;
  View(Contents contents, const Dims& dims);

  explicit operator bool() const { return contents_ != nullptr; }
  [[nodiscard]] const Contents& contents() const { return contents_; }
  [[nodiscard]] const Index& sizes() const { return sizes_; }

  [[nodiscard]] Element operator[](const Index& index) const;
  /// The element of a tensor that has just one, whatever its rank.
  [[nodiscard]] Element first() const {
    return contents_ && contents_->size() == 1 ? contents_->front() : Element{};
  }
  /// At an index of a tensor that this one broadcasts to.
  [[nodiscard]] Element broadcast(const Index& index) const;

 private:
  Contents contents_;
  Index sizes_;
};

/// Visits every index in row-major order.
void for_each_index(const Index& sizes, const std::function<void(const Index&)>& visit);

}  // namespace shaper
