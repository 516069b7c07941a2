#pragma once

// Between the stored elements of a table and the numbers that they stand for.

#include "ir/handles.h"
#include "passes/resize/constants/block.h"

namespace shaper::resize::tables {

Precision precision_of(Tensor table);

/// Nothing for a type or a quantisation whose numbers could not be stored again.
std::optional<std::vector<double>> decode_table(Tensor table);

/// Stores numbers of the shape `dims` as `table` does. Throws a Fault for one out of its range.
Bytes encode_table(Storage& storage, Tensor table, const Dims& dims,
                   std::span<const double> values);

/// Whether `table`, which is not quantised along an axis, can hold this number.
bool can_hold(Tensor table, double value);

}  // namespace shaper::resize::tables
