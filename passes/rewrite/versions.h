#pragma once

#include <cstdint>

#include "passes/rewrite/handles.h"

namespace shaper::rewrite {

/// The lowest version of an operator that LiteRT defines for these types, ranks and options.
/// It covers the operators that rewrites make or change; any other gets its first version.
int32_t least_version(Operator op);

}  // namespace shaper::rewrite
