#pragma once

#include <optional>

#include "ir/module.h"

namespace shaper {

/// Nothing for an unranked value.
inline std::optional<ShapeFields> written_shape(const Graph& graph, const Value& value,
                                                Placeholders placeholders) {
  const Shape shape = known_shape(value);
  if (!shape) return std::nullopt;
  return ShapeFields(*shape, placeholders_of(graph, value, placeholders));
}

}  // namespace shaper
