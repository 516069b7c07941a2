#pragma once

#include "ir/handles.h"

namespace shaper {

/// An operator that takes whole slices of a table, at positions along one axis.
struct Lookup {
  Tensor table{};
  Tensor indices{};
  size_t axis = 0;
};

/// Its tensors are null for any other operator.
Lookup lookup_of(Operator op);

}  // namespace shaper
