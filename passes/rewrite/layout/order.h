#pragma once

// The order in which a tensor's axes are stored.

#include "passes/analysis/movement.h"
#include "passes/edit/patch.h"

namespace shaper::layout {

Order without_units(const Order& order);

/// With `new_axis` for each axis of size 1. Orders that agree in this store the same tensor.
Order shape_order(const Dims& dims, Order order);
/// Orders that agree in this store the same bytes, so a RESHAPE leads from one to the other.
Order element_order(const Dims& dims, const Order& order);
/// Whether the stored tensor is the original.
bool changes_nothing(const Dims& dims, const Order& order);

/// `input` in another order, by the cheapest operators that do it.
Tensor reordered(Patch& patch, Tensor input, const Order& order);

bool can_reorder_constant(const Patch& patch, Tensor constant, const Order& order);
Tensor reordered_constant(Patch& patch, Tensor constant, const Order& order);

}  // namespace shaper::layout
