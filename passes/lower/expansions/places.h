#pragma once

// The limit on the tables of indices that expansions store, and on the tensors that they fetch.

#include "passes/lower/forms.h"

namespace shaper::lower {

/// A float holds each index below it exactly.
inline constexpr int64_t most_places = int64_t{1} << 22;

/// Throws DeadEnd unless the size is a number within that limit.
inline int64_t require_places(Dim size) {
  const int64_t places = require_number(size);
  require(places <= most_places,
          fmt::format("it would need a tensor of more than {} elements", most_places));
  return places;
}

}  // namespace shaper::lower
