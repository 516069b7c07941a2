#pragma once

// The relations between sizes that axis maps give rise to.

#include "passes/resize/solver/size_system.h"

namespace shaper::resize {

/// `whole` is the product of `parts`, the outermost first.
void relate_product(SizeSystem& system, Operator op, SizeId whole, const SizeIds& parts);
/// `whole` is `parts` end to end. One size may stand for several equal parts.
void relate_sum(SizeSystem& system, Operator op, SizeId whole, const SizeIds& parts);
/// All were 1, and `result` is whichever of `operands` no longer is.
void relate_stretch(SizeSystem& system, Operator op, SizeId result, const SizeIds& operands);

/// A link, and the sizes at its ends.
struct LinkedSizes {
  const axes::Link& link;
  SizeId from;
  SizeId to;
};

/// For all links of the kind window in an operator's map.
void relate_windows(SizeSystem& system, Operator op, const axes::AxisMap& map,
                    std::span<const LinkedSizes> windows);
/// For a link of the kind pad or crop.
void relate_pad(SizeSystem& system, Operator op, const LinkedSizes& pad);
/// For a link of the kind resample or spread.
void relate_resampling(SizeSystem& system, Operator op, const LinkedSizes& resampling);
/// For a TOPK_V2 whose `k` was the size of the axis.
void relate_sorting(SizeSystem& system, Operator op, SizeId from, SizeId to);
/// `to` is 1 for a slice that picks one position.
void relate_slice(SizeSystem& system, Operator op, const axes::Link& link, SizeId from, SizeId to);

}  // namespace shaper::resize
