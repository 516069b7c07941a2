// The passes of this folder.

#include "passes/rewrite/layout/channels_last.h"
#include "passes/rewrite/layout/layout.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {

using shaper::layout::Goal;

bool nchw_to_nhwc_input_shape(const Pass& pass) {
  return shaper::layout::make_channels_last(pass, Side::inputs);
}

bool nchw_to_nhwc_output_shape(const Pass& pass) {
  return shaper::layout::make_channels_last(pass, Side::outputs);
}

bool convert_nchw_to_nhwc(const Pass& pass) {
  return shaper::layout::optimize(pass, Goal::fewest_bytes);
}

// Who asks for NHWC wants the TRANSPOSEs gone, even where other operators get slower for it.
bool optimize_layout(const Pass& pass) {
  const RewriteOptions& options = pass.editor.options();
  if (options.has(Flag::convert_nchw_to_nhwc)) return false;
  const bool wants_nhwc =
      options.has(Flag::nchw_to_nhwc_input_shape) || options.has(Flag::nchw_to_nhwc_output_shape);
  return shaper::layout::optimize(pass, wants_nhwc ? Goal::fastest_transposes : Goal::speed);
}

}  // namespace shaper::rewrite
