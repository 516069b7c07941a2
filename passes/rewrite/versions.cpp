#include "passes/rewrite/versions.h"

namespace shaper::rewrite {

int32_t least_version(Operator op) { return info(op.code()).first_version(); }

}  // namespace shaper::rewrite
