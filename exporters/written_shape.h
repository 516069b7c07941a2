#pragma once

#include <optional>

#include "ir/module.h"

namespace shaper {

/// What exporters write for a value: what inference found, or else what was stored.
inline Shape known_shape(const Value& value) {
  return value.fact.visited ? value.fact.shape : value.stored.shape();
}

inline TensorType written_type(const Value& value) {
  return value.fact.visited ? value.fact.type : value.stored_type;
}

/// Nothing for an unranked value.
inline std::optional<ShapeFields> written_shape(const Graph& graph, const Value& value,
                                                Placeholders placeholders) {
  const Shape shape = known_shape(value);
  if (!shape) return std::nullopt;
  return ShapeFields(*shape, placeholders_of(graph, value, placeholders));
}

}  // namespace shaper
