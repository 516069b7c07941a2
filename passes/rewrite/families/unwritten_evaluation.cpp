#include "passes/rewrite/table.h"

namespace shaper::rewrite {

bool fold_constants(Rewriter& /*rewriter*/, Operator /*op*/) { return false; }

}  // namespace shaper::rewrite
