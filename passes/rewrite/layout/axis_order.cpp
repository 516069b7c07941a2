// The flags of passes/layout/.

#include "passes/rewrite/layout/channels_last.h"
#include "passes/rewrite/layout/layout.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {

using shaper::layout::Goal;

bool nchw_to_nhwc_input_shape(Rewriter& rewriter, Operator /*op*/) {
  return shaper::layout::make_inputs_channels_last(rewriter);
}

bool nchw_to_nhwc_output_shape(Rewriter& rewriter, Operator /*op*/) {
  return shaper::layout::make_outputs_channels_last(rewriter);
}

bool convert_nchw_to_nhwc(Rewriter& rewriter, Operator /*op*/) {
  return shaper::layout::optimize(rewriter, Goal::fewest_bytes);
}

// Who asks for NHWC wants the TRANSPOSEs gone, even where other operators get slower for it.
bool optimize_layout(Rewriter& rewriter, Operator /*op*/) {
  const RewriteOptions& options = rewriter.options();
  if (options.has(Flag::convert_nchw_to_nhwc)) return false;
  const bool wants_nhwc =
      options.has(Flag::nchw_to_nhwc_input_shape) || options.has(Flag::nchw_to_nhwc_output_shape);
  return shaper::layout::optimize(rewriter, wants_nhwc ? Goal::fastest_transposes : Goal::speed);
}

}  // namespace shaper::rewrite
