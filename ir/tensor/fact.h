#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/tensor/shape.h"
#include "ir/tensor/tensor_type.h"

namespace shaper {

/// One element of a tensor, worth `dim * scale`. An integer has the scale 1, a float that is a
/// number has the dim 1, and a size that was cast to float and halved has both.
struct Element {
  Dim dim = Dim::unknown();
  double scale = 1;

  [[nodiscard]] bool identical(const Element& other) const;
};

/// A tensor's elements in row-major order, each known or not on its own.
using Elements = std::vector<Element>;
/// Null where nothing is known of the elements.
using Contents = std::shared_ptr<const Elements>;

inline Contents share(Elements elements) { return std::make_shared<Elements>(std::move(elements)); }
Contents integer_contents(std::span<const Dim> values);

/// What inference knows of a value.
struct Fact {
  Shape shape;
  Contents contents;  ///< Only with a static shape. A constant's stay in its buffer.
  TensorType type = TensorType::FLOAT32;
  bool visited = false;

  [[nodiscard]] bool identical(const Fact& other) const;
  [[nodiscard]] bool has_formula() const;
  /// A static shape, and no elements: the usual case, for which inference has less to do.
  [[nodiscard]] bool is_plain() const { return !contents && is_static(shape); }
  /// Replaces every size and element.
  void transform(const std::function<Dim(Dim)>& change);
};

/// What holds of both: where they differ, unknown.
Fact join(const Fact& a, const Fact& b);

/// `f32[batch,3]`.
std::string to_string(const Fact& fact);

}  // namespace shaper
