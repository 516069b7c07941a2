#include "passes/rewrite/table.h"

namespace shaper::rewrite {

bool sink_broadcasts(Rewriter& /*rewriter*/, Operator /*op*/) { return false; }
bool group_matmuls(Rewriter& /*rewriter*/, Operator /*op*/) { return false; }
bool move_scales(Rewriter& /*rewriter*/, Operator /*op*/) { return false; }

}  // namespace shaper::rewrite
