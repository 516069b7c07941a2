#include "passes/infer/shapes/window.h"

namespace shaper::shapes {

Dim dilated(Dim size, Dim dilation) { return max((size - 1) * dilation + 1, 0); }

Dim Window::positions(Needs& needs, Dim size, Dim filter) const {
  needs.require(at_least(stride, 1), "a stride must be positive");
  needs.require(at_least(dilation, 1), "a dilation must be positive");
  const Dim extent = dilation == 1 ? filter : (filter - 1) * dilation + 1;
  if (const auto* given = std::get_if<ExplicitPadding>(&padding)) {
    return max(floor_div(size + given->before + given->after - extent, stride) + 1, 0);
  }
  const auto kind = std::get<schema::Padding>(padding);
  if (kind == schema::Padding::SAME) return ceil_div(size, stride);
  if (kind != schema::Padding::VALID)
    fail<Contradiction>("padding {} is neither SAME nor VALID", static_cast<int>(kind));
  // LiteRT's division truncates, so a window that is a little too large gives 0, not an error.
  needs.require(at_most(extent - 2 * stride + 1, size), "the input is too small for the window");
  const Dim count = floor_div(size - extent, stride) + 1;
  return stride == 1 ? count : max(count, 0);
}

}  // namespace shaper::shapes
