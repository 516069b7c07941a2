#include "passes/resize/constants/formulas/formulas.h"
#include "passes/resize/constants/size_functions.h"

namespace shaper::resize::tables {

Fit as_fill(const Block& block) {
  return {.pattern = Pattern::fill,
          .expression = Expression::numbers(block.counts, block.values),
          .name = "keep",
          .meaning = "its numbers stay"};
}

Fits fit_piece_fill(const Block& block) {
  std::vector<KnownSize> sizes;
  for (size_t axis = block.axes.size(); axis-- > 0;) {
    const Axis& each = block.axes[axis];
    if (block.counts[axis] > 1 || each.old == 1) continue;
    sizes.push_back({.old = static_cast<double>(each.old),
                     .now = Expression::size(axis),
                     .changes = each.changes,
                     .label = each.input_axis ? fmt::format("axis{}", *each.input_axis) : "follow",
                     .order = axis});
  }
  Fits fits{as_fill(block)};
  for (SizeMatch& match : match_sizes(block, sizes)) {
    // A stride is a whole number too, and is the size of a grid, or half of that, all too often.
    const SizeFunction& function = *match.function;
    const bool is_normalised = function.power < 0;
    if (function.scale != 1 && (!is_normalised || function.scale < 1)) continue;
    if (std::ranges::count(fits, match.name, &Fit::name) > 0) continue;
    fits.insert(
        is_normalised ? std::ranges::find(fits, "keep", &Fit::name) : fits.end(),
        {.pattern = Pattern::sizes,
         .expression = std::move(match.expression),
         .name = match.name,
         .meaning = fmt::format("each piece holds {} for its own size n{}", function.name,
                                match.name == "xy" ? ", the width and the height in turn" : ""),
         .is_normalised = is_normalised});
  }
  return fits;
}

}  // namespace shaper::resize::tables
