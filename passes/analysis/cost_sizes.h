#pragma once

// The sizes that costs are made of. A data-dependent dimension counts as its bound, and stays a
// symbol if it has none.

#include "ir/handles.h"

namespace shaper {

Dim bounded_size(const Module& module, Dim size);
Dim bounded_product(const Module& module, std::span<const Dim> sizes);
/// Unknown for an unranked or omitted tensor.
Dim bounded_elements(const Module& module, const Value& value);
/// Also unknown for strings and the like.
Dim bounded_bytes(const Module& module, const Value& value);

}  // namespace shaper
