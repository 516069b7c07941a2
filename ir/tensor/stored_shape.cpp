#include "ir/tensor/stored_shape.h"

#include <algorithm>

namespace shaper {

Shape StoredShape::shape() const {
  if (!ranked) return unranked;
  Dims dims(sizes.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    dims[axis] = is_dynamic(axis) ? Dim::unknown() : sizes[axis];
  }
  return dims;
}

Dim StoredShape::element_count() const {
  if (ranked && signature.empty() && sizes.size() == 1 && sizes[0] >= 0) return sizes[0];
  Dim count = ranked ? 1 : Dim::unknown();
  for (size_t axis = 0; ranked && axis < sizes.size(); ++axis)
    count = count * (is_dynamic(axis) ? Dim::unknown() : sizes[axis]);
  return count;
}

[[gnu::flatten]] bool StoredShape::says(const Shape& inferred) const {
  if (!ranked) return !inferred || (inferred->empty() && is_ambiguous());
  if (!inferred || inferred->size() != sizes.size()) return false;
  const Dim* dims = inferred->data();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Dim dim = dims[axis];
    if (dim.is_number() == is_dynamic(axis) || (dim.is_number() && dim.offset() != sizes[axis]))
      return false;
  }
  return true;
}

ShapeFields::ShapeFields(const Dims& dims, const StoredShape& before) {
  const bool dynamic = !are_numbers(dims);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const auto number = dims[axis].number();
    const bool had_number = before.sizes.size() == dims.size() && before.sizes[axis] >= 0;
    sizes.push_back(static_cast<int32_t>(number.value_or(had_number ? before.sizes[axis] : 1)));
    if (dynamic) signature.push_back(static_cast<int32_t>(number.value_or(-1)));
  }
}

}  // namespace shaper
