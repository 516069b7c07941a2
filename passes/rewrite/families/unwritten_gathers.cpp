#include "passes/rewrite/table.h"

namespace shaper::rewrite {

bool gather_to_view(Rewriter& /*rewriter*/, Operator /*op*/) { return false; }
bool narrow_indices(Rewriter& /*rewriter*/, Operator /*op*/) { return false; }

}  // namespace shaper::rewrite
