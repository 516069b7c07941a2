#pragma once

#include <functional>

#include "ir/tensor/fact.h"

namespace shaper {

/// One position for each axis of a tensor.
using Index = PerAxis<int64_t>;

/// Gives an element by its place in row-major order.
using ElementReader = std::function<Element(size_t)>;

/// The elements of a tensor of static shape, by index. What lies outside it is unknown.
class View {
 public:
  View() = default;
  View(Contents contents, const Dims& dims);
  /// Reads each element when it is asked for. `reader` must outlive the view.
  static View of(const ElementReader& reader, const Dims& dims);

  explicit operator bool() const { return contents_ != nullptr || reader_ != nullptr; }
  /// Null for a view of a reader.
  [[nodiscard]] const Contents& contents() const { return contents_; }
  [[nodiscard]] const Index& sizes() const { return sizes_; }

  [[nodiscard]] Element operator[](const Index& index) const;
  /// The element of a tensor that has just one, whatever its rank.
  [[nodiscard]] Element first() const;
  /// At an index of a tensor that this one broadcasts to.
  [[nodiscard]] Element broadcast(const Index& index) const;

 private:
  Contents contents_;
  const ElementReader* reader_ = nullptr;
  Index sizes_;
};

/// Visits every index in row-major order.
void for_each_index(const Index& sizes, const std::function<void(const Index&)>& visit);

}  // namespace shaper
