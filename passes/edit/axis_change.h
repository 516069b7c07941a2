#pragma once

// Running an operator on tensors with other axes: added, removed, permuted, merged or split. The
// caller chooses the change and supplies the data; the axis map says what else must follow.
//
//   PAD(x [h,w], [[1,1],[2,2]])  ->  PAD(x' [1,w,h], [[0,0],[2,2],[1,1]])     by {new_axis, 1, 0}

#include "passes/analysis/axes/axis_map.h"
#include "passes/edit/patch.h"

namespace shaper {

/// What becomes of the axes that an operator's holders count: those of its widest data, or of the
/// table of a GATHER.
struct AxisChange {
  size_t old_rank = 0;
  /// The old axis whose entries each new axis gets. The operator passes a `new_axis` through whole,
  /// so that also stands for a product or a part of axes that it passed through.
  Order order;
  /// Of the new axes. If it is empty, each `new_axis` has size 1.
  Dims sizes{};

  static AxisChange permuting(const Order& order) { return {order.size(), order}; }
  /// Axes of size 1 in front of all data of `op`.
  static AxisChange leading(Operator op, const axes::AxisMap& map, size_t count);
};

/// Whether an operand holds data, and so has the axes that change, as opposed to saying what to do.
bool holds_data(Operator op, const axes::AxisMap& map, size_t slot);
/// Whether the operator works with `AxisChange::leading`, as far as its kernel takes the rank.
bool takes_leading_axes(Operator op, const axes::AxisMap& map);
/// Whether its holders can follow any change, which needs an entry for each axis.
bool takes_any_change(Operator op, const axes::AxisMap& map);

/// A list with an entry or a row for each old axis, for the new axes. It may be computed. Each
/// `new_axis` takes the next row of `added`.
Tensor reordered_list(Patch& patch, Tensor list, const Order& order, const Dims& added = {});

/// A copy of `op`, whose lists, axis numbers and masks are restated. `operands` are those of `op`,
/// but for its data, which has the new axes. Returns the results.
Tensors copy_with_axes(Patch& patch, Operator op, const AxisChange& change, Tensors operands,
                       Record options);
inline Tensors copy_with_axes(Patch& patch, Operator op, const AxisChange& change,
                              const Tensors& operands) {
  return copy_with_axes(patch, op, change, operands, op.node().options);
}

}  // namespace shaper
