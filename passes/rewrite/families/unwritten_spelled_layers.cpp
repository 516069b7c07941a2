#include "passes/rewrite/table.h"

namespace shaper::rewrite {

bool fuse_hard_swish(Rewriter& /*rewriter*/, Operator /*op*/) { return false; }
bool fuse_tanh_gelu(Rewriter& /*rewriter*/, Operator /*op*/) { return false; }
bool fuse_softmax(Rewriter& /*rewriter*/, Operator /*op*/) { return false; }
bool fuse_dilated_conv(Rewriter& /*rewriter*/, Operator /*op*/) { return false; }
bool cancel_dequantize_quantize(Rewriter& /*rewriter*/, Operator /*op*/) { return false; }

}  // namespace shaper::rewrite
