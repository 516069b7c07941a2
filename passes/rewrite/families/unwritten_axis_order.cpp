#include "passes/rewrite/table.h"

namespace shaper::rewrite {

bool nchw_to_nhwc_input_shape(Rewriter& /*rewriter*/, Operator /*op*/) { return false; }
bool nchw_to_nhwc_output_shape(Rewriter& /*rewriter*/, Operator /*op*/) { return false; }
bool convert_nchw_to_nhwc(Rewriter& /*rewriter*/, Operator /*op*/) { return false; }
bool optimize_layout(Rewriter& /*rewriter*/, Operator /*op*/) { return false; }

}  // namespace shaper::rewrite
